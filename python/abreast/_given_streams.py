"""The stream in `kernel[grid, block, stream]`, which may be any library's."""

import numbers
from typing import Any

from . import _versions
from ._errors import ArgumentError
from ._readers import is_a

_LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2
# A handle is an address, and is above this. An amount of shared memory is below it.
_LEAST_HANDLE = 1 << 20

# Those that lack __cuda_stream__ in some version, and the attribute that has the handle. With none, int() gives it.
_CLASSES = [
    ("cupy.cuda", ("Stream", "ExternalStream"), "ptr"),
    ("torch.cuda", ("Stream",), "cuda_stream"),
    ("pycuda.driver", ("Stream",), "handle"),
    ("numba.cuda.cudadrv.driver", ("Stream",), None),
    ("cuda.bindings.driver", ("CUstream",), None),
    ("cuda.bindings.runtime", ("cudaStream_t",), None),
]


def _number_in(stream: Any) -> int | None:
    kind: type = type(stream)
    if kind is int:
        return int(stream)
    _versions.require_library_of(kind)
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        return int(protocol()[1])
    for module, names, attribute in _CLASSES:
        if is_a(kind, module, *names):
            return int(getattr(stream, attribute) if attribute else stream)
    return int(stream) if isinstance(stream, numbers.Integral) and kind is not bool else None


def handle_of(stream: object, kernel: str, ordinal: int) -> int:
    """For a launch on the GPU of that number, or with -1 on the CPU device."""
    handle = _number_in(stream)
    if handle is None:
        raise ArgumentError(
            f"{kernel}: a {type(stream).__name__} is not a stream. Give a library's stream, its handle, 0 or None."
        )
    if 0 <= handle <= _PER_THREAD_STREAM:
        return handle
    if not _LEAST_HANDLE <= handle < 1 << 64:
        raise ArgumentError(
            f"{kernel}: {handle} is not a stream's handle. Shared memory comes after the stream, as in "
            "kernel[grid, block, None, shared_bytes]."
        )
    if ordinal < 0:
        raise ArgumentError(f"{kernel}: it runs on the CPU device, which cannot follow a GPU's stream. Give 0 or None.")
    # CuPy's name, then PyTorch's. CuPy has -1 where it does not know.
    device = getattr(stream, "device_id", getattr(stream, "device_index", -1))
    if device not in (ordinal, -1):
        raise ArgumentError(
            f"{kernel}: it runs on cuda:{ordinal}, but the stream is on cuda:{device}. Give a stream of its own GPU."
        )
    return handle


class AsEmptyArray:
    """A task that declares this is ordered with the stream, and keeps its owner."""

    def __init__(self, handle: int, owner: object) -> None:
        self.owner = owner
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (0,),
            "typestr": "|u1",
            "data": (0, False),
            "stream": handle or _LEGACY_STREAM,
        }
