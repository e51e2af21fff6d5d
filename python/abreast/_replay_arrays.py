"""Other libraries' arrays, as a replayed function takes, reaches and returns them."""

import functools
import math
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from . import _core, _readers

Bounds = tuple[int, int]
# An array's address, and all else about it that its library's work may depend on. None where it is not on a GPU.
Locator = Callable[[Any], tuple[int, Hashable] | None]

# Host data is compared at every call, so there may not be much of it.
MOST_HOST_BYTES = 4096


class Refusal(Exception):
    """Why a function cannot be replayed. Its text completes "it ...", and gives the fix."""

    line = ""


def _locate_cupy(array: Any) -> tuple[int, Hashable]:
    data = array.data
    return data.ptr, (array.shape, array.strides, array.dtype, data.device_id)


def _locate_torch(tensor: Any) -> tuple[int, Hashable] | None:
    if not tensor.is_cuda or tensor.layout is not sys.modules["torch"].strided:
        return None
    facts = tensor.shape, tensor.stride(), tensor.dtype, tensor.get_device(), tensor.is_conj(), tensor.is_neg()
    return tensor.data_ptr(), facts


def _locate_by_reader(reader: Any, array: Any) -> tuple[int, Hashable]:
    address, shape, strides, dtype, _, stream, *_ = reader(array)
    return address, (shape, strides, dtype, stream)


def library_of(kind: type) -> str:
    """Empty for anything but an array of a library whose work can be replayed."""
    if _readers.is_a(kind, "cupy", "ndarray"):
        return "cupy"
    if _readers.is_a(kind, "torch", "Tensor"):
        return "torch"
    if _readers.is_a(kind, "pycuda.gpuarray", "GPUArray"):
        return "pycuda"
    return "numba" if _readers.is_a(kind, "numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase") else ""


@functools.cache
def _locator_for(kind: Any) -> Locator | None:
    if not (library := library_of(kind)):
        return None
    own: dict[str, Locator] = {"cupy": _locate_cupy, "torch": _locate_torch}
    return own.get(library) or functools.partial(_locate_by_reader, _readers.reader_for(kind))


locator_for: Callable[[type], Locator | None] = _locator_for


def locate(array: object) -> tuple[int, Hashable] | None:
    locator = locator_for(type(array))
    return locator(array) if locator else None


def _layout(array: Any) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    if library_of(type(array)) == "torch":
        return tuple(array.shape), tuple(step * array.element_size() for step in array.stride()), array.element_size()
    return tuple(array.shape), tuple(array.strides), array.dtype.itemsize


def bounds_of(array: object) -> Bounds:
    shape, strides, size = _layout(array)
    start, _ = locate(array) or (0, None)
    if 0 in shape:
        return start, start
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + size


def host_bytes(array: Any) -> bytes:
    """Of a NumPy array or a tensor that is not a dense one on a GPU."""
    is_tensor = library_of(type(array)) == "torch"
    if is_tensor and (array.is_cuda or array.layout is not sys.modules["torch"].strided):
        raise Refusal("uses a sparse tensor. Use dense ones")
    if array.nbytes > MOST_HOST_BYTES or (not is_tensor and array.dtype.hasobject):
        raise Refusal(
            f"uses an array on the host with objects or over {MOST_HOST_BYTES} bytes, whose changes a replay would "
            "miss. Put it on the GPU, or take what is needed from it outside the function"
        )
    values = array.tolist() if is_tensor else np.asarray(array).tobytes()
    return repr((array.shape, array.dtype, values)).encode()


def maker_of(result: Any) -> Callable[[], tuple[Any, int]]:
    """A function that gives a new array like it, and that array's address."""
    library, (begin, end) = library_of(type(result)), bounds_of(result)
    is_dense = end - begin == math.prod(result.shape) * _layout(result)[2]
    if library == "cupy":
        cupy = sys.modules["cupy"]
        new: Callable[[], Any] = functools.partial(cupy.empty_like, result)
        if result.flags.c_contiguous:
            new = functools.partial(cupy.ndarray, result.shape, result.dtype)
        elif not is_dense:
            new = functools.partial(_cupy_with_gaps, result.shape, result.dtype, result.strides, end - begin)
        address: Callable[[Any], int] = lambda array: array.data.ptr  # noqa: E731
    elif library == "torch":
        new, address = functools.partial(sys.modules["torch"].empty_like, result.detach()), type(result).data_ptr
        if not is_dense:
            new = functools.partial(result.detach().new_empty_strided, result.shape, result.stride())
    else:
        module, name = ("pycuda.gpuarray", "empty_like") if library == "pycuda" else ("numba.cuda", "device_array_like")
        new, address = functools.partial(getattr(sys.modules[module], name), result), lambda array: bounds_of(array)[0]

    def spread(array: Any) -> list[tuple[int, int]]:
        return [(length, stride) for length, stride in zip(*_layout(array)[:2], strict=True) if length > 1]

    is_lazy = library == "torch" and (result.is_conj() or result.is_neg())
    is_forward = all(stride > 0 for _, stride in spread(result))
    if is_lazy or not is_forward or type(sample := new()) is not type(result) or spread(sample) != spread(result):
        raise Refusal(
            "returns a reversed, broadcast or conjugate view, or a subclass of an array. Return a plain copy of it"
        )

    def make() -> tuple[Any, int]:
        array = new()
        return array, address(array)

    return make


def _cupy_with_gaps(shape: tuple[int, ...], dtype: object, strides: tuple[int, ...], span: int) -> Any:
    cupy = sys.modules["cupy"]
    return cupy.ndarray(shape, dtype, cupy.cuda.alloc(span), strides)


def callers_copy(result: Any, make: Callable[[], tuple[Any, int]]) -> Any:
    """Replays write to the memory that the watched call's result lies in, unless that came from the driver."""
    library = library_of(type(result))
    if library not in ("cupy", "torch"):
        return result
    copy, _ = make()
    if library == "torch":
        return copy.copy_(result)
    copy[...] = result
    return copy


def is_true(flag: Any) -> bool:
    """Of an array with one element, once the work before it has ended."""
    for name in ("numpy" if isinstance(flag, _core.Array) else "copy_to_host", "get"):
        if hasattr(flag, name):
            return bool(getattr(flag, name)().item())
    return bool(flag.item())


def truth_mask(flag: Any) -> int:
    """The bits that make it true, for an array on a GPU. 0 where no mask can say."""
    if locate(flag) is None:
        return 0
    dtype, bits = flag.dtype, 8 * _layout(flag)[2]
    kind = getattr(dtype, "kind", None) or ("c" if dtype.is_complex else "f" if dtype.is_floating_point else "i")
    if kind not in "biuf" or (kind == "f" and bits < 16):
        return 0
    return (1 << (bits - (kind == "f"))) - 1  # -0.0 is false
