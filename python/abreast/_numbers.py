"""Any library's values as plain numbers, and which of them are masked. An array is not copied unless it must be."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _dtypes, _readers
from ._errors import ArgumentError

# True where a value is masked. None if none is.
Mask = npt.NDArray[np.bool_] | None
_SCALARS = (int, float, complex, str, bytes, np.generic, type(None))


def unwrapped(values: Any, name: str) -> tuple[Any, Mask]:
    """Something whose memory holds its values, or which NumPy can convert."""
    kind = type(values)
    if _readers.is_a(kind, "numpy.ma", "MaskedArray"):
        is_masked = values.dtype.names is None and np.ma.is_masked(values)
        return values.data, np.ma.getmaskarray(values) if is_masked else None
    if _readers.is_a(kind, "torch.masked", "MaskedTensor"):
        data, mask = _plain_tensor(values.get_data(), name), ~values.get_mask()
        return data, mask.cpu().numpy() if mask.any() else None
    if _readers.is_a(kind, "torch", "Tensor"):
        return _plain_tensor(values, name), None
    if hasattr(kind, "todense"):
        raise ArgumentError(f"{name} is sparse. Make it dense with todense(), or give Covariance dense chunks of it.")
    if _readers.is_a(kind, "pyarrow", "Array", "ChunkedArray"):
        # Converted as they are, chunks of a dictionary lose their nulls.
        is_encoded = sys.modules["pyarrow"].types.is_dictionary(values.type)
        return np.asarray(values.cast(values.type.value_type) if is_encoded else values), None
    if (
        _readers.is_a(kind, "pandas", "Series")
        and not isinstance(values.dtype, np.dtype)
        and values.dtype.kind in "biuf"
    ):
        return values.to_numpy(float, na_value=np.nan) if values.hasnans else values.to_numpy(values.dtype.type), None
    return values, None


def _plain_tensor(tensor: Any, name: str) -> Any:
    if tensor.is_nested:
        raise ArgumentError(f"{name} is a nested tensor. Join its parts with torch.stack or torch.cat.")
    if tensor.layout is not sys.modules["torch"].strided:
        raise ArgumentError(f"{name} is a {tensor.layout} tensor. Make it dense with to_dense().")
    if tensor.is_quantized:
        raise ArgumentError(f"{name} is a quantized tensor. Convert it with dequantize().")
    if not (tensor.is_cpu or tensor.is_cuda):
        raise ArgumentError(f"{name} is a tensor on the {tensor.device} device. Give one on the CPU or a CUDA GPU.")
    # A conjugate or negative view has the other sign in its memory.
    return tensor.detach().resolve_conj().resolve_neg()


def on_host(values: Any, name: str) -> tuple[npt.NDArray[Any], Mask]:
    """Of unwrapped values that are not on a device. Converting them may bring a mask to light."""
    try:
        array, mask = unwrapped(_converted(values, name), name)
        if array.dtype == object:
            if any(isinstance(each, str) for each in array.flat):
                raise ValueError("it holds text")
            if (null := getattr(sys.modules.get("pandas"), "NA", None)) is not None:
                array = np.where(np.reshape([each is null for each in array.flat], array.shape), np.nan, array)
            array = array.astype(complex if any(isinstance(each, complex) for each in array.flat) else float)
    except ArgumentError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ArgumentError(
            f"{name} is not numbers that NumPy can read: {error}. Leave it out, or convert it."
        ) from None
    if array.dtype.name == "bfloat16":  # ml_dtypes', as JAX gives
        array = array.view(_dtypes.BFLOAT16)
    if array.dtype.kind not in "biufc" and array.dtype != _dtypes.BFLOAT16:
        held = "text" if array.dtype.kind in "SUT" else f"{array.dtype} values"
        raise ArgumentError(f"{name} is not numbers: it holds {held}. Leave it out, or convert it.")
    return array, mask


def _converted(values: Any, name: str) -> npt.NDArray[Any]:
    kind = type(values)
    if _readers.is_a(kind, "torch", "Tensor") and str(values.dtype) == "torch.bfloat16":
        return np.asarray(values.view(sys.modules["torch"].int16)).view(_dtypes.BFLOAT16)
    if (getattr(values, "__cuda_array_interface__", None) or {}).get("mask") is not None:
        raise ArgumentError(f"{name} has a mask in its __cuda_array_interface__. Drop or fill its masked values.")
    if isinstance(values, np.ndarray) or not hasattr(kind, "__array__"):
        if (array := _readers.as_host_array(values)) is not None:
            return array
        if hasattr(kind, "__dlpack_device__"):
            device = int(values.__dlpack_device__()[0])
            raise ArgumentError(f"{name} is on a DLPack device of type {device}, not CUDA's. Copy it to the host.")
    converted: npt.NDArray[Any] = np.asanyarray(values)
    return converted


def holds_arrays(values: Any) -> bool:
    """Whether it is a sequence with other libraries' arrays or masked values in it, which NumPy might misread."""
    if type(values) is np.ndarray and values.dtype == object and values.ndim:
        values = values.ravel()
    elif not isinstance(values, Sequence) or isinstance(values, (str, bytes, memoryview)):
        return False
    kinds = {kind for kind in set(map(type, values)) if not issubclass(kind, _SCALARS)}
    if any(hasattr(kind, "__array__") or hasattr(kind, "shape") for kind in kinds - {np.ndarray}):
        return True
    return bool(kinds) and any(map(holds_arrays, values))
