"""Loads kernels from text, from files, and from Numba, CuPy, PyCUDA, Triton and cuda.core."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from . import _core, _pycuda, _pycuda_sources, _versions
from ._core import Kernel
from ._errors import ArgumentError, CompileError
from ._numba import NumbaKernel
from ._numba_mlir import MlirKernel
from ._readers import is_a
from ._triton import TritonKernel

# A runtime keeps its kernels for good, so their modules must stay loaded.
_adopted: dict[int, object] = {}


class Options:
    def __init__(self, flags: Sequence[str], reads: Iterable[int], together: Sequence[str] = ()) -> None:
        self.flags = [flags] if isinstance(flags, str) else list(flags)
        self.reads: list[int] = [reads] if isinstance(reads, int) else list(reads)
        self.together = list(together)
        if not all(isinstance(index, (int, np.integer)) and index >= 0 for index in self.reads):
            raise ArgumentError(f"reads is {self.reads}. Number the arguments that are only read, from 0.")
        if not all(isinstance(flag, str) for flag in self.flags):
            raise ArgumentError(f'options is {self.flags}. Give strings, such as "-DN=4".')


def load(started: _core.Started, source: Any, name: str | None, options: Options) -> Kernel:
    kind: type = type(source)
    _versions.require_library_of(kind)
    fatbin = b""
    if is_a(kind, "cuda.core", "ObjectCode"):
        fatbin = _fatbin_in(source.code) if source.code_type == "fatbin" else b""
        source, name = _from_object_code(source, name)
    elif is_a(kind, "cupy", "RawModule") or is_a(kind, "pycuda.compiler", "CudaModule"):
        source, name = source.get_function(_required(name)), None
    if isinstance(source, bytes):
        source = source.decode(errors="replace")
    if isinstance(source, os.PathLike) or (isinstance(source, str) and re.fullmatch(r"[^\n{};]+\.\w+", source)):
        return started.load_file(Path(source), name or "", options.flags, options.reads, options.together)
    if isinstance(source, str):
        return started.load_text(source, name or "", options.flags, options.reads, options.together)

    if name is not None or options.flags:
        raise ArgumentError("Another library's kernel has its own name and options. Give only reads.")
    return _from_library(started, source, options.reads, fatbin)


def _fatbin_in(code: bytes | str) -> bytes:
    return Path(code).read_bytes() if isinstance(code, str) else bytes(code)


def _required(name: str | None) -> str:
    if name is None:
        raise ArgumentError("A module may have several kernels. Give the name of one.")
    return name


def _from_object_code(code: Any, name: str | None) -> tuple[object, str | None]:
    if code.code_type != "ptx":
        return code.get_kernel(_required(name)), None
    symbol = code.symbol_mapping.get(name, name)
    return code.code, symbol.decode() if isinstance(symbol, bytes) else symbol


def _from_library(started: _core.Started, kernel: Any, reads: list[int], fatbin: bytes) -> Kernel:
    kind = type(kernel)
    if is_a(kind, "cupy", "RawKernel"):
        loaded = _from_cupy(started, kernel, reads)
        # A cubin does not show its grid barriers, and PTX does not show one that is made from atomics.
        if kernel.__getstate__()["enable_cooperative_groups"]:
            _core.make_cooperative(loaded)
        return loaded
    if is_a(kind, "numba.cuda.dispatcher", "CUDADispatcher"):
        return _from_numba(NumbaKernel, started, kernel, reads)
    if is_a(kind, "numba_cuda_mlir.descriptor", "MLIRDispatcher"):
        return _from_numba(MlirKernel, started, kernel, reads)
    if is_a(kind, "pycuda.driver", "Function"):
        _require_gpu(started, "PyCUDA")
        handle = _pycuda.handle_of(kernel, started)
        types = _prepared_types(vars(kernel).get("arg_format", ""))
        fatbin, why_no_fatbin = _pycuda_sources.fatbin_of(kernel)
        return _adopt(started, kernel, handle, reads, types=types, fatbin=fatbin, why_no_fatbin=why_no_fatbin)
    if is_a(kind, "triton.compiler", "CompiledKernel"):
        _require_gpu(started, "Triton")
        return cast("Kernel", TritonKernel(started, kernel, reads))
    if is_a(kind, "cuda.core", "Kernel"):
        _require_gpu(started, "cuda.core")
        return _adopt(started, kernel, int(kernel.handle), reads, is_function=False, fatbin=fatbin)
    raise ArgumentError(
        f"A kernel cannot be made from a {kind.__module__}.{kind.__qualname__}. Give CUDA C++ or PTX text, a path, a "
        "function under Numba's cuda.jit, a cupy.RawKernel, a PyCUDA Function, a cuda.core Kernel, or what a "
        "Triton function's warmup returns. Run anything else inside ab.task."
    )


def _require_gpu(started: _core.Started, library: str) -> None:
    if not started.info.is_gpu:
        raise ArgumentError(f"A kernel from {library} runs only on a GPU. For the CPU device, give CUDA C++ source.")


def _adopt(
    started: _core.Started,
    kernel: object,
    handle: int,
    reads: list[int],
    *,
    is_function: bool = True,
    types: Sequence[tuple[str, int]] = (),
    our_build: Kernel | None = None,
    fatbin: bytes = b"",
    why_no_fatbin: str = "",
) -> Kernel:
    _adopted.setdefault(handle, kernel)
    return started.adopt(handle, is_function, types, our_build, fatbin, why_no_fatbin, reads)


def _from_numba(adapter: type[NumbaKernel], started: _core.Started, dispatcher: Any, reads: list[int]) -> Kernel:
    _require_gpu(started, "Numba")
    name = dispatcher.py_func.__name__
    return started.wrap_numba(adapter(started, dispatcher, name, reads), name, reads, adapter.takes_memrefs)


def _cupy_flags(cupy: Any, options: tuple[str, ...]) -> list[str]:
    """As CuPy compiles a kernel, so that the results are the same."""
    if _versions.is_older("cupy", "13"):  # which keeps the rest of its flags to itself
        return [*options, f"-I{Path(cupy._core.__file__).with_name('include')}", "-ftz=true"]
    return [*cupy._core.core.assemble_cupy_compiler_options(options), "-ftz=true"]


def _from_cupy(started: _core.Started, kernel: Any, reads: list[int]) -> Kernel:
    cupy = sys.modules["cupy"]
    state = kernel.__getstate__()
    together = list(state["name_expressions"] or ())
    if not started.info.is_gpu and kernel.code is not None:
        return started.load_text(kernel.code, kernel.name, list(kernel.options), reads, together)

    ours = None
    try:
        if kernel.code is not None and not state["translate_cucomplex"]:
            ours = started.load_text(kernel.code, kernel.name, _cupy_flags(cupy, kernel.options), reads, together)
        elif str(kernel.file_path).endswith(".ptx"):
            ours = started.load_file(kernel.file_path, kernel.name, [], reads, [])
    except (CompileError, ArgumentError):
        pass  # CuPy's own build runs unbatched, or gives the error
    if ours is not None and not _core.uses_variables(ours):
        return ours
    _require_gpu(started, "a compiled file")
    fatbin = _fatbin_in(str(kernel.file_path)) if str(kernel.file_path).endswith(".fatbin") else b""
    with cupy.cuda.Device(started.ordinal):
        return _adopt(started, kernel, kernel.kernel.ptr, reads, our_build=ours, fatbin=fatbin)


def _prepared_types(formats: str) -> list[tuple[str, int]]:
    """From the string that PyCUDA's `prepare` keeps."""
    types = []
    for count, code in re.findall(r"(\d*)(\S)", formats):
        if code == "s":
            types.append(("struct", int(count or 1)))
        else:
            dtype = np.dtype(code)
            types += [("pointer", dtype.itemsize) if code == "P" else (dtype.name, dtype.itemsize)] * int(count or 1)
    return types
