"""Types of elements, in NumPy's terms."""

import sys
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


def refuse_masked(values: Any) -> None:
    """In an array, or at any depth of a list."""
    if (ma := sys.modules.get("numpy.ma")) is None:
        return
    if isinstance(values, ma.MaskedArray) and np.ascontiguousarray(ma.getmask(values)).view(bool).any():
        raise ArgumentError("The array has masked values, and a device would not see its mask. Pass x.filled(v).")
    if isinstance(values, (list, tuple)) and any(
        issubclass(kind, (list, tuple, ma.MaskedArray)) for kind in set(map(type, values))
    ):
        for item in values:
            refuse_masked(item)


def converted(values: Any, dtype: np.dtype[Any] | None) -> npt.NDArray[Any]:
    refuse_masked(values)
    if dtype is None or dtype != BFLOAT16 or np.asarray(values).dtype == BFLOAT16:
        return np.asarray(values, dtype)
    single = np.asarray(values, np.float32)
    bits = single.view(np.uint32).astype(np.int64)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    rounded: npt.NDArray[Any] = np.where(np.isnan(single), 0x7FC0, nearest_even).astype(np.uint16).view(BFLOAT16)
    return rounded


def widened(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """In a type that NumPy can compute with."""
    if array.dtype != BFLOAT16:
        return array
    return (array.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)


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
