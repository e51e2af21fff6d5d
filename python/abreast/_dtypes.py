"""Types of elements, in NumPy's terms."""

from typing import Any

import numpy as np
import numpy.typing as npt

from ._errors import ArgumentError

# NumPy has none of its own.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])

_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_BOOL = 6


def as_dtype(name: Any) -> np.dtype[Any]:
    """Also reads PyTorch's types. One that NumPy lacks becomes plain bytes."""
    if type(name).__module__ == "torch":
        spelling = str(name).removeprefix("torch.")
        name = spelling if spelling == "bfloat16" or spelling in np.sctypeDict else f"V{name.itemsize}"
    if isinstance(name, str) and name == "bfloat16":
        return BFLOAT16
    try:
        dtype: np.dtype[Any] = np.dtype(name)
    except TypeError:
        raise ArgumentError(f"{name!r} is not a type that NumPy knows. View the array as one that is.") from None
    if dtype.hasobject or dtype.itemsize == 0 or dtype.kind == "T":
        raise ArgumentError(f"An array of {dtype} cannot be on a device. Convert it to numbers with astype.")
    return dtype


def converted(values: Any, dtype: np.dtype[Any] | None) -> npt.NDArray[Any]:
    if dtype is None or dtype != BFLOAT16 or np.asarray(values).dtype == BFLOAT16:
        return np.asarray(values, dtype)
    single = np.asarray(values, np.float32)
    bits = single.view(np.uint32).astype(np.int64)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(single), 0x7FC0, nearest_even).astype(np.uint16).view(BFLOAT16)


def from_bfloat16(values: npt.NDArray[Any]) -> npt.NDArray[np.float32]:
    return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def from_dlpack(code: int, bits: int, lanes: int) -> str:
    if code == _DLPACK_BOOL:
        return "bool"
    return f"{_DLPACK_KINDS[code]}{bits}" if code in _DLPACK_KINDS and lanes == 1 else f"V{bits * lanes // 8}"


def describe(name: Any) -> tuple[np.dtype[Any], str]:
    """The type, and the runtime's name for it."""
    dtype = as_dtype(name)
    if not dtype.isnative:
        raise ArgumentError(f'{dtype} has the wrong byte order. Convert it with astype(dtype.newbyteorder("=")).')
    return dtype, "bfloat16" if dtype == BFLOAT16 else "int64" if dtype.kind in "mM" else dtype.name
