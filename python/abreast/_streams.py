"""Other libraries' current streams, and the stream that a task lends them.

Only libraries that the program has imported are looked at.
"""

import contextlib
import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from . import _versions


class Stream:
    """The CUDA stream that `ab.task` lends to its function, for the length of the call.

    It has `__cuda_stream__`, and is Numba's and cuda.core's stream too where they are in use. On the CPU device its
    handle is 0.
    """

    def __init__(self, handle: int) -> None:
        self.ptr = handle
        self.handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    def __int__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<abreast.Stream {self.ptr:#x}>"


@functools.cache
def _stream_for(handle: int, core: Any, *numbas: Any) -> Stream:
    """Numba refuses a stream of another class, and cuda.core warns of one, so this has their classes too."""
    classes: tuple[type, ...] = (Stream,)
    attributes = vars(Stream(handle))
    for numba in filter(None, numbas):
        theirs = numba.external_stream(handle)
        classes += (type(theirs),)
        attributes |= vars(theirs)
    stream = None
    if core is not None:
        with contextlib.suppress(Exception):  # the constructor is private
            stream = type("Stream", (*classes, core.Stream), {})._init(obj=Stream(handle))  # type: ignore[attr-defined]
    if not isinstance(stream, Stream):
        stream = type("Stream", classes, {})(handle)
    vars(stream).update(attributes)
    return stream


def lent_stream(handle: int) -> Stream:
    if not handle:
        return Stream(handle)
    return _stream_for(handle, *map(sys.modules.get, ("cuda.core", "numba_cuda_mlir.cuda", "numba.cuda")))


def torch_stream(ordinal: int) -> int:
    # The public call builds an object, which costs more than a launch.
    try:
        handle: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal)
    except AttributeError:  # a version that is too old, which may still be imported
        handle = sys.modules["torch"].cuda.current_stream(ordinal).cuda_stream
    return handle


def cupy_has_streams() -> bool:
    try:
        sys.modules["cupy.cuda"].get_current_stream()
    except (KeyError, AttributeError, RuntimeError):  # not imported, half imported, or built for a later driver
        return False
    return True


def _cupy_12_stream(ordinal: int) -> object:
    with sys.modules["cupy.cuda"].Device(ordinal):
        return sys.modules["cupy.cuda"].get_current_stream()


def _torch_stream_once_started(ordinal: int) -> int:
    return torch_stream(ordinal) if sys.modules["torch.cuda"].is_initialized() else 0


# Those of the arrays that have been seen. Asking Warp itself would start it.
warp_devices: dict[int, Any] = {}


def _warp_stream(ordinal: int) -> object:
    if (device := warp_devices.get(ordinal)) is None:
        return 0
    return SimpleNamespace(ptr=device.stream.cuda_stream or 0, stream=device.stream)


def may_have_blocking_streams() -> bool:
    """Of the libraries that we know, only PyTorch makes no stream that the legacy one waits for."""
    others = ("cupy", "pycuda", "numba.cuda", "numba_cuda_mlir", "warp", "cuda.core")
    return any(name in sys.modules for name in others)


def stream_readers() -> list[tuple[str, Callable[[int], object]]]:
    """Each library's name, and a function from a GPU's number to its current stream there.

    That gives a handle, or an object with one as its `ptr` that keeps the stream from being destroyed. The bindings
    keep the list until another module has been imported.
    """
    readers: list[tuple[str, Callable[[int], object]]] = []
    if cupy_has_streams():
        takes_device = not _versions.is_older("cupy", "13")
        readers.append(("CuPy", sys.modules["cupy.cuda"].get_current_stream if takes_device else _cupy_12_stream))
    if hasattr(sys.modules.get("torch.cuda"), "is_initialized"):
        compiled = getattr(sys.modules["torch"]._C, "_cuda_getCurrentRawStream", None)
        is_started = sys.modules["torch.cuda"].is_initialized()
        readers.append(("PyTorch", compiled if compiled and is_started else _torch_stream_once_started))
    if "warp" in sys.modules:
        readers.append(("Warp", _warp_stream))
    return readers


def _torch_on_gpu() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch is not None and (torch.cuda.is_initialized() or torch.cuda.is_available()) else None


@contextlib.contextmanager
def made_current(handle: int, ordinal: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if (cupy := sys.modules.get("cupy")) is not None:
            # CuPy 14 deprecates the older spelling.
            adopt = getattr(cupy.cuda.Stream, "from_external", None)
            stack.enter_context(adopt(Stream(handle)) if adopt else cupy.cuda.ExternalStream(handle))
        if (torch := _torch_on_gpu()) is not None:
            stack.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(handle, ordinal)))
        yield


@contextlib.contextmanager
def beside_warp(handle: int, ordinal: int) -> Iterator[None]:
    """Warp's current stream takes its turn within the task's. It is not replaced, as Warp's frees rely on it."""
    warp = sys.modules.get("warp")
    if warp is None or not hasattr(warp, "ScopedStream") or not warp.is_cuda_available():
        yield
        return
    theirs, ours = warp.get_stream(f"cuda:{ordinal}"), _warp_view(handle, ordinal)
    theirs.wait_stream(ours)
    try:
        yield
    finally:
        ours.wait_stream(theirs)


@functools.cache
def _warp_view(handle: int, ordinal: int) -> Any:
    return sys.modules["warp"].Stream(f"cuda:{ordinal}", cuda_stream=handle)


def prepare_capture(ordinal: int) -> None:
    """Does what a library does on first use, and cannot do while it is captured."""
    if (torch := _torch_on_gpu()) is not None:
        with torch.cuda.device(ordinal):
            torch.cuda.current_blas_handle()


def leave_torch_pool(torch: Any, ordinal: int, pool: object) -> None:
    if _versions.is_older("torch", "2.3"):
        torch._C._cuda_endAllocateCurrentStreamToPool(ordinal)
    elif _versions.is_older("torch", "2.8"):
        torch._C._cuda_endAllocateCurrentStreamToPool(ordinal, pool)
    else:
        torch._C._cuda_endAllocateToPool(ordinal, pool)


class PrivatePools:
    """Memory for what the libraries allocate during a capture. It is not reused for as long as this lives."""

    @contextlib.contextmanager
    def in_use(self, ordinal: int) -> Iterator[None]:
        """The captured stream must be current."""
        with contextlib.ExitStack() as stack:
            if (cupy := sys.modules.get("cupy")) is not None:
                self._cupy_pool = cupy.cuda.MemoryPool()
                stack.enter_context(cupy.cuda.using_allocator(self._cupy_pool.malloc))
            if (torch := _torch_on_gpu()) is not None:
                _versions.require("torch")
                # The public use_mem_pool goes by thread, and would miss a backward pass.
                pool = torch.cuda.graph_pool_handle()
                torch._C._cuda_beginAllocateCurrentStreamToPool(ordinal, pool)
                weakref.finalize(self, torch._C._cuda_releasePool, ordinal, pool).atexit = False
                stack.callback(leave_torch_pool, torch, ordinal, pool)
            yield
