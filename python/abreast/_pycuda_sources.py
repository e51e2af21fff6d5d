"""PyCUDA keeps only a kernel's machine code, so how each SourceModule was compiled is noted as it is made."""

import functools
import hashlib
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

from ._imports import after_import

_NOTE = "_abreast_compilation"

_on_this_thread = threading.local()


class _Compilation:
    def __init__(self, compile_as: Callable[[str], bytes], cubin: bytes) -> None:
        self._compile_as, self._digest = compile_as, hashlib.sha256(cubin).digest()

    @functools.cached_property
    def fatbin(self) -> tuple[bytes, str]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # PyCUDA has passed on the compiler's warnings once
                fatbin, cubin = self._compile_as("fatbin"), self._compile_as("cubin")
        except (sys.modules["pycuda.driver"].Error, OSError):
            return b"", "has no PTX here, since nvcc could not compile its source again"
        if hashlib.sha256(cubin).digest() != self._digest:
            return b"", "has no PTX here, since its source now compiles to other code: has a header changed?"
        return fatbin, ""


def fatbin_of(function: Any) -> tuple[bytes, str]:
    """Or else why there is none, which completes "not batched: it ..."."""
    compilation: _Compilation | None = vars(function).get(_NOTE)
    if compilation is None:
        return b"", "has no PTX here: make it with SourceModule, after importing abreast"
    return compilation.fatbin


def _wrap(compiler: Any) -> None:
    compile_plain, module = compiler.compile_plain, compiler.SourceModule
    make, get_function = module.__init__, module.get_function

    @functools.wraps(compile_plain)
    def noting_compile(
        source: str, options: list[str], keep: bool, nvcc: str, cache_dir: object, target: str = "cubin"
    ) -> Any:
        code = compile_plain(source, options, keep, nvcc, cache_dir, target)
        # PyCUDA's cache sees headers only if the source has that very word.
        texts = str(source), *(option for option in options if not option.startswith("-I"))
        is_cached = "#include" in texts[0] or not any("include" in text for text in texts)
        again = functools.partial(compile_plain, texts[0], options[:], False, nvcc, is_cached and cache_dir)
        _on_this_thread.last = _Compilation(again, code)
        return code

    @functools.wraps(make)
    def noting_make(self: Any, *args: Any, **kwargs: Any) -> None:
        _on_this_thread.last = None
        make(self, *args, **kwargs)
        vars(self)[_NOTE] = _on_this_thread.last

    @functools.wraps(get_function)
    def noting_get_function(self: Any, name: str) -> Any:
        function = get_function(self, name)
        vars(function)[_NOTE] = vars(self).get(_NOTE)
        return function

    compiler.compile_plain, module.__init__, module.get_function = noting_compile, noting_make, noting_get_function


after_import("pycuda.compiler", _wrap)
