"""Under `abreast run`, Numba's launches skip its Python, and the gate gets its kernels' PTX."""

import functools
import importlib
import struct
import sys
import weakref
from typing import Any

import numpy as np

from . import _shortcut
from ._run_notes import note
from ._run_shortcuts import CONVERTED, DESCRIBED, NUMPY_CODES, SHAPE, Background, Facts, Launches

_KNOWN_VERSIONS = "0.30."
_MANY_LAUNCHES = 1000


class _Numba:
    stream_type = None

    def __init__(self, module: Any) -> None:
        self._module = module
        self._array_type = importlib.import_module("numba.cuda.cudadrv.devicearray").DeviceNDArray
        self.own_codes = NUMPY_CODES | dict.fromkeys([int, float, bool, np.bool_], CONVERTED)
        self.own_codes[self._array_type] = DESCRIBED
        self._background = Background(is_daemon=False)  # exit would pull the linker from under it
        self._first_arrays: weakref.WeakKeyDictionary[Any, list[int] | None] = weakref.WeakKeyDictionary()
        self._kinds: dict[object, int] = {}
        self.launches: weakref.WeakKeyDictionary[Any, Launches] = weakref.WeakKeyDictionary()

    def facts_of(self, given: Any) -> Facts | None:
        try:
            return self._of_an_array(given) if type(given) is self._array_type else self._of_a_kernel(given)
        except Exception:
            return None  # Numba's own launch says what is wrong

    # Numba keeps this view, and the type, for as long as the array lives.
    def _of_an_array(self, array: Any) -> Facts:
        view = array._strided_memory_view_shim
        words = 0, 0, view.size, view.dtype.itemsize, view.ptr, *view.shape, *view._layout.strides_in_bytes
        return Facts(
            self._kinds.setdefault(array._numba_type_, len(self._kinds)), struct.pack(f"{len(words)}q", *words)
        )

    def _of_a_kernel(self, configured: Any) -> Facts:
        shape = SHAPE.pack(
            *configured.griddim, *configured.blockdim, configured.sharedmem, int(configured.stream.handle)
        )
        launches = self.launches.setdefault(configured.dispatcher, {})
        return Facts(
            0, shape, ("griddim", "blockdim", "sharedmem", "stream"), launches, configured.pre_launch_callbacks
        )

    def _build_for(self, configured: Any, arguments: list[object]) -> Any:
        dispatcher = configured.dispatcher
        if dispatcher.specialized:
            return next(iter(dispatcher.overloads.values()))
        keywords = {self._module._LAUNCH_CONFIG_KW: configured}
        return self._module._dispatcher.Dispatcher._cuda_call(dispatcher, *arguments, **keywords)

    def codes_for(self, configured: Any, arguments: list[object]) -> bytes | None:
        if configured.dispatcher._launch_config_sensitive:
            return None
        build = self._build_for(configured, arguments)
        codes = list(map(self._code_for, build.argument_types, arguments))
        return None if build.extensions or "" in codes else "".join(codes).encode()

    def _code_for(self, declared: Any, argument: object) -> str:
        types = self._module.types
        if type(argument) is self._array_type:
            return DESCRIBED if isinstance(declared, types.Array) else ""
        if declared == types.boolean:
            return "?" if isinstance(argument, (bool, np.bool_)) else ""
        is_plain = isinstance(declared, types.Integer) or declared in (types.float32, types.float64)
        return np.dtype(str(declared)).char if is_plain else ""

    def note_launch(self, configured: Any, arguments: list[Any], handle: int, launches: int) -> None:
        """Getting its PTX takes a second link. That is worth it after many launches, or a few on other arrays."""
        library = self._build_for(configured, arguments).library
        arrays = [each.device_ctypes_pointer.value for each in arguments if type(each) is self._array_type]
        first_arrays = self._first_arrays.setdefault(library, arrays)
        if first_arrays is None or (launches < _MANY_LAUNCHES and arrays == first_arrays):
            return
        self._first_arrays[library] = None
        if not library._linking_files and not library.needs_cudadevrt:
            job = library, library._ensure_cc(None), _shortcut.ticket_for(handle)
            self._background.add(functools.partial(_offer_ptx, *job))


def _offer_ptx(library: Any, capability: object, ticket: int) -> None:
    try:
        ptx = library.get_lto_ptx(capability) if library._lto else library.get_asm_str(capability)
    except Exception:
        ptx = ""  # as for a kernel from Numba's cache. The report says that it has none
    _shortcut.offer_code(ticket, ptx.encode())


def add_shortcut(module: Any) -> None:
    is_built_in = "numba_cuda" not in module.__file__
    version = sys.modules["numba"].__version__ if is_built_in else importlib.import_module("numba_cuda").__version__
    if is_built_in or not version.startswith(_KNOWN_VERSIONS):
        name = "Numba" if is_built_in else "numba-cuda"
        return note(name, f"{version} kept its own launches, since abreast knows only numba-cuda {_KNOWN_VERSIONS}x")
    numba = _Numba(module)
    _shortcut.take_over_calls_of(module._LaunchConfiguration, numba)
    add_overload = module.CUDADispatcher.add_overload

    # A new build may replace an old one, or suit some types better.
    @functools.wraps(add_overload)
    def add_and_forget(dispatcher: Any, *args: object) -> None:
        numba.launches.get(dispatcher, {}).clear()
        add_overload(dispatcher, *args)

    module.CUDADispatcher.add_overload = add_and_forget
