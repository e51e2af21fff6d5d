"""Under `abreast run`, PyCUDA's launches skip its Python, and the gate gets its kernels' PTX."""

import contextlib
import functools
import hashlib
import os
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

from . import _shortcut
from ._imports import after_import
from ._run_notes import note, run_folder
from ._run_shortcuts import DESCRIBED, NUMPY_CODES, Background, Facts

_OLDEST, _NEWEST = (2022, 2), (2026, 1)

_on_this_thread = threading.local()
_background = Background(is_daemon=True)


class _PyCuda:
    def __init__(self, driver: Any) -> None:
        self._function_type, self.stream_type = driver.Function, driver.Stream
        self.own_codes = NUMPY_CODES | dict.fromkeys(
            [driver.DeviceAllocation, driver.PooledDeviceAllocation], DESCRIBED
        )

    def facts_of(self, given: Any) -> Facts | None:
        if isinstance(given, self._function_type):
            return Facts(launches={})
        if type(given) is self.stream_type:
            return Facts(data=struct.pack("P", given.handle))
        if not hasattr(given, "gpudata"):
            return Facts(data=struct.pack("P", int(given)))
        return None if given.gpudata is None else Facts(0, struct.pack("P", int(given.gpudata)), ("gpudata",))

    def codes_for(self, function: object, arguments: list[object]) -> bytes:
        return "".join(each.dtype.char if isinstance(each, np.number) else DESCRIBED for each in arguments).encode()

    def note_launch(self, function: object, arguments: list[object], handle: int, launches: int) -> None:
        """Its PTX has been seen to with its module."""


def _is_known() -> bool:
    pycuda = sys.modules["pycuda"]
    is_known: bool = _OLDEST <= pycuda.VERSION[:2] <= _NEWEST
    if not is_known:
        note("PyCUDA", f"{pycuda.VERSION_TEXT} kept its own launches, since abreast does not know that version")
    return is_known


def add_shortcut(driver: Any) -> None:
    if not _is_known():
        return
    pycuda = _PyCuda(driver)
    _shortcut.take_over_calls_of(driver.Function, pycuda)

    def add_arrays(gpuarray: Any) -> None:
        pycuda.own_codes[gpuarray.GPUArray] = DESCRIBED
        _shortcut.take_over_calls_of(driver.Function, pycuda)

    after_import("pycuda.gpuarray", add_arrays)


def _ptx_of(cubin: bytes, source: str, command: list[str]) -> bytes:
    """Empty unless the source compiles to that very code again."""
    with tempfile.TemporaryDirectory(dir=run_folder()) as name:
        Path(name, "kernel.cu").write_text(source)
        command = ["nice", *command, "--cubin", "--keep", "kernel.cu"]
        quiet = subprocess.DEVNULL
        subprocess.run(command, cwd=name, stdin=quiet, stdout=quiet, stderr=quiet, env=os.environ | {"TMPDIR": name})
        return Path(name, "kernel.ptx").read_bytes() if Path(name, "kernel.cubin").read_bytes() == cubin else b""


def _compile_and_offer(ticket: int, kept: Path, cubin: bytes, source: str, command: list[str]) -> None:
    ptx = b""  # then the report says that it has none
    with contextlib.suppress(OSError):
        ptx = _ptx_of(cubin, source, command)
        with tempfile.NamedTemporaryFile(dir=kept.parent, delete=False) as draft:
            draft.write(ptx)
        Path(draft.name).replace(kept)
    _shortcut.offer_code(ticket, ptx)


def _offer(cubin: bytes, source: str, command: list[str], cache_folder: str | None) -> None:
    kept = Path(cache_folder or run_folder(), f"{hashlib.sha256(cubin).hexdigest()}.abreast.ptx")
    ticket = _shortcut.ticket_for(0)
    try:
        _shortcut.offer_code(ticket, kept.read_bytes())
    except OSError:
        _background.add(functools.partial(_compile_and_offer, ticket, kept, cubin, source, command))


def offer_ptx(compiler: Any) -> None:
    """PyCUDA loads only machine code. So a program's own modules are compiled again in the background, once."""
    if not _is_known() or len(os.sched_getaffinity(0)) < 2:
        return
    compile_plain, make = compiler.compile_plain, compiler.SourceModule.__init__

    @functools.wraps(compile_plain)
    def noting_compile(
        source: str, options: list[str], keep: bool, nvcc: str, cache_dir: Any, target: str = "cubin"
    ) -> Any:
        code = compile_plain(source, options, keep, nvcc, cache_dir, target)
        if target == "cubin":
            _on_this_thread.job = code, str(source), [nvcc, *options], cache_dir
        return code

    @functools.wraps(make)
    def offering_make(self: Any, *args: Any, **kwargs: Any) -> None:
        _on_this_thread.job = None
        make(self, *args, **kwargs)
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") == "abreast._pycuda_sources":
            caller = caller.f_back
        if _on_this_thread.job and not str(caller.f_globals.get("__name__")).startswith("pycuda."):
            _offer(*_on_this_thread.job)

    compiler.compile_plain, compiler.SourceModule.__init__ = noting_compile, offering_make
