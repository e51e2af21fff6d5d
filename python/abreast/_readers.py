"""What an object is, as an argument. The bindings ask once for each type's reader, and call it at each launch.

A reader returns one of:

- a Description, for an array in a device's memory;
- a type and bytes, for a struct that is passed by value;
- a plain Python number;
- None, for an array on the host;
- a str that completes "argument 1 ...", for anything else.
"""

import contextlib
import ctypes
import enum
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _dtypes, _streams, _versions

# The address; the shape, or None for a whole allocation; the strides in bytes, or None in C order; the type, or None
# if there is none; whether it is read-only; its stream; whether that is just the current one; what to keep alive.
Description = tuple[int, Sequence[int] | None, Sequence[int] | None, Any, bool, int, bool, object]
Reading = Description | tuple[np.dtype[Any], bytes] | int | float | complex | str | None
Reader = Callable[[Any], Reading]

_LEGACY_STREAM = 1
_DLPACK_HOST = 1
_DLPACK_REACHABLE = (2, 3, 13)  # CUDA's device, pinned and managed memory


def is_a(kind: type, module: str, *names: str) -> bool:
    """Whether it derives from one of a library's classes. It imports nothing."""
    classes = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(isinstance(each, type) and issubclass(kind, each) for each in classes)


def reader_for(kind: type) -> Reader | np.dtype[Any]:
    """A NumPy number needs no function, and gives its type instead."""
    if issubclass(kind, (np.number, np.bool_)) and kind not in (np.timedelta64, np.clongdouble):
        return np.dtype(kind)
    _versions.require_library_of(kind)
    for module, names, reader in _LIBRARIES:
        if is_a(kind, module, *names):
            return reader
    return _read_unknown


def _read_cupy(array: Any) -> Description:
    stream = sys.modules["cupy.cuda"].get_current_stream()
    handle = stream.ptr
    strides = None if array._c_contiguous else array.strides  # its flags cost as much as all the rest
    return array.data.ptr, array.shape, strides, array.dtype, False, handle, True, (array, stream) if handle else array


def _read_torch(tensor: Any) -> Reading:
    if tensor.is_cpu:
        return None
    if not tensor.is_cuda or tensor.layout is not sys.modules["torch"].strided or tensor.is_nested:
        return f"is a {tensor.layout} tensor on {tensor.device}. Pass a dense one on the GPU."
    if tensor.is_conj() or tensor.is_neg():
        return "is a tensor whose values are not those in its memory. Pass x.resolve_conj().resolve_neg()."
    strides = None if tensor.is_contiguous() else [stride * tensor.itemsize for stride in tensor.stride()]
    stream = _streams.torch_stream(tensor.get_device())
    # Its storage, since set_ or an assignment to its data would let go of that.
    return tensor.data_ptr(), tensor.shape, strides, tensor.dtype, False, stream, True, tensor.untyped_storage()


def _read_numba(array: Any) -> Description:
    pointer = array.device_ctypes_pointer  # with NVIDIA's bindings, older versions give a CUdeviceptr
    address = int(getattr(pointer, "value", pointer) or 0)
    return address, array.shape, array.strides, array.dtype, False, int(array.stream), False, array


def _read_pycuda(array: Any) -> Description:
    return int(array.gpudata or 0), array.shape, array.strides, array.dtype, False, _LEGACY_STREAM, False, array


def _read_block(block: Any) -> Description:
    shape = (len(block),) if hasattr(block, "__len__") else None
    return int(block), shape, None, None, False, _LEGACY_STREAM, False, block


def _read_cupy_block(block: Any) -> Description:
    stream = sys.modules["cupy"].cuda.get_current_stream()
    shape = (block.mem.ptr + block.mem.size - block.ptr,) if block.mem.size else None
    return block.ptr, shape, None, None, False, stream.ptr, True, (block, stream)


def _read_interface(array: object, interface: dict[str, Any]) -> Reading:
    if interface.get("mask") is not None:
        return "has a mask, which a kernel cannot see. Pass its data and its mask apart."
    address, read_only = interface["data"]
    dtype = interface["typestr"]
    if dtype[1:2] == "V" and interface.get("descr", [("",)])[0][0]:
        dtype = np.dtype(interface["descr"])
    stream = interface.get("stream") or _LEGACY_STREAM
    return address or 0, interface["shape"], interface.get("strides"), dtype, bool(read_only), stream, False, array


def _capsule(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)


def _read_dlpack(array: Any, stream: int | None = _LEGACY_STREAM, is_immutable: bool = False) -> Reading:
    device = int(array.__dlpack_device__()[0])
    if device == _DLPACK_HOST:
        return None
    if device not in _DLPACK_REACHABLE:
        return f"is on a DLPack device of type {device}, which is not CUDA's. Copy it through NumPy."
    address, shape, strides, dtype, read_only, owner = _core.read_dlpack(_capsule(array, stream))
    dtype = _dtypes.from_dlpack(*dtype)
    return address, shape, strides, dtype, read_only or is_immutable, _LEGACY_STREAM, False, owner


def _read_jax(array: Any) -> Reading:
    """Its array interface names no stream. DLPack makes ours wait, and keeps JAX from donating the memory."""
    if is_a(type(array), "jax.core", "Tracer"):
        return "is a JAX tracer, which has no memory. Call abreast outside jax.jit."
    if len(array.devices()) != 1:
        return "is sharded over several devices. Pass one part, as x.addressable_data(0) gives."
    if is_a(type(array.dtype), "jax._src.dtypes", "ExtendedDType"):
        return f"holds JAX's {array.dtype} values. Pass their numbers, as jax.random.key_data gives."
    return _read_dlpack(array, is_immutable=True)


def _read_tensorflow(tensor: Any) -> Reading:
    """It refuses any stream, and instead blocks until the tensor has been computed."""
    if not hasattr(tensor, "__dlpack_device__"):
        return "is a TensorFlow tensor with no __dlpack__. Call abreast outside tf.function, or upgrade TensorFlow."
    return _read_dlpack(tensor, stream=None, is_immutable=True)


def _read_warp(array: Any) -> Reading:
    """Its array interface names no stream, and its work goes to its device's current one."""
    if not array.device.is_cuda:
        return _read_unknown(array)
    stream = array.device.stream
    _streams.warp_devices[array.device.ordinal] = array.device
    reading = _read_interface(array, array.__cuda_array_interface__)
    return (*reading[:5], stream.cuda_stream or 0, True, (array, stream))  # type: ignore[index, return-value]


def _read_value(value: Any) -> Reading:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, np.generic) and not isinstance(value, np.character):
        return value.dtype, value.tobytes()
    if isinstance(value, ctypes._SimpleCData):
        return np.dtype(type(value)), bytes(value)
    if isinstance(value, (bytes, ctypes.Structure, ctypes.Union)) and (data := bytes(value)):
        return np.dtype(f"V{len(data)}"), data
    for plain in (int, float, complex):
        if isinstance(value, plain):
            return plain(value)  # type: ignore[arg-type]
    fix = "Make it an array with ab.array." if isinstance(value, Iterable) else "Pass a number or an array."
    return f"is a {type(value).__name__}, which a kernel cannot take. {fix}"


def _read_unknown(value: Any) -> Reading:
    interface = getattr(value, "__cuda_array_interface__", None)
    has_dlpack = hasattr(value, "__dlpack_device__")
    if interface is None:
        return _read_dlpack(value) if has_dlpack else _read_value(value)
    # Before version 3 the interface could not name a stream. An export makes the legacy one wait for the right one.
    if has_dlpack and "stream" not in interface:
        with contextlib.suppress(BufferError):  # as for a type that DLPack lacks
            _capsule(value, _LEGACY_STREAM)
    return _read_interface(value, interface)


def _on_host(_array: object) -> None:
    return None


# Numba's mapped arrays are NumPy's too.
_LIBRARIES: list[tuple[str, tuple[str, ...], Reader]] = [
    ("cupy", ("ndarray",), _read_cupy),
    ("cupy.cuda", ("MemoryPointer",), _read_cupy_block),
    ("torch", ("Tensor",), _read_torch),
    ("numba.cuda.cudadrv.devicearray", ("DeviceNDArray", "MappedNDArray", "ManagedNDArray"), _read_numba),
    ("jax", ("Array",), _read_jax),
    ("jax.core", ("Tracer",), _read_jax),
    ("tensorflow", ("Tensor",), _read_tensorflow),
    ("warp", ("array",), _read_warp),
    (
        "numba_cuda_mlir.numba_cuda.cudadrv.devicearray",
        ("DeviceNDArray", "MappedNDArray", "ManagedNDArray"),
        _read_numba,
    ),
    ("pycuda.gpuarray", ("GPUArray",), _read_pycuda),
    ("pycuda.driver", ("DeviceAllocation", "PooledDeviceAllocation"), _read_block),
    ("pycuda.driver", ("ArgumentHandler",), _on_host),
    ("numpy", ("ndarray",), _on_host),
    ("numpy", ("generic",), _read_value),  # from NumPy 2.6 on it has __dlpack__, and would pass for an array
]


def _reading(value: object) -> Reading:
    reader = reader_for(type(value))
    return 0 if isinstance(reader, np.dtype) else reader(value)


def description_of(value: object) -> Description | None:
    """None unless it is another library's array on a device."""
    reading = _reading(value)
    return reading if isinstance(reading, tuple) and len(reading) != 2 else None


def is_on_device(value: object) -> bool:
    return isinstance(value, _core.Array) or description_of(value) is not None


class PinnedBytes:
    """The base of NumPy's view of a pinned array."""

    def __init__(self, array: _core.Array) -> None:
        self.array = array
        data = (array.ptr, False)
        self.__array_interface__ = {"version": 3, "shape": (array.nbytes,), "typestr": "|u1", "data": data}


def _wait_if_pinned(view: npt.NDArray[Any]) -> None:
    base: object = view
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, PinnedBytes) and view.size:
        first = view.ctypes.data - base.array.ptr
        reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
        low, high = sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)
        _core.wait_for_array(base.array.reshape(-1).view(np.uint8)[first + low : first + high + view.itemsize])


def as_host_array(value: Any) -> npt.NDArray[Any] | None:
    """A view of an array that is on the host, once no task uses it. None for anything else."""
    if isinstance(value, np.ndarray) and reader_for(type(value)) is _on_host:
        _dtypes.refuse_masked(value)
        _wait_if_pinned(value)
        return np.asarray(value)
    if isinstance(value, (_core.Array, _core.Param)) or _reading(value) is not None:
        return None
    if is_a(type(value), "pycuda.driver", "ArgumentHandler"):
        return np.asarray(value.array)
    if reader_for(type(value)) in (_read_jax, _read_tensorflow):
        view = np.asarray(value).view()
        view.flags.writeable = False
        return view
    return np.asarray(value.detach()) if is_a(type(value), "torch", "Tensor") else np.from_dlpack(value)


def as_declared(given: Any) -> Iterable[object]:
    """`reads` or `writes` may be one array, which is iterable too."""
    if isinstance(given, Iterable) and not isinstance(given, _core.Array) and isinstance(_reading(given), str):
        return given
    return (given,)
