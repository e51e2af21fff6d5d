"""Types of elements, in NumPy's terms."""

from typing import Any

import numpy as np

from ._errors import ArgumentError

# NumPy has none of its own.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])

_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_BOOL = 6


def as_dtype(name: Any) -> np.dtype[Any]:
    """Also reads PyTorch's types, by their names."""
    if type(name).__module__ == "torch":
        name = str(name).removeprefix("torch.")
    if isinstance(name, str) and name == "bfloat16":
        return BFLOAT16
    try:
        dtype: np.dtype[Any] = np.dtype(name)
    except TypeError:
        raise ArgumentError(f"{name!r} is not a type that NumPy knows. View the array as one that is.") from None
    if dtype.hasobject or dtype.itemsize == 0 or dtype.kind == "T":
        raise ArgumentError(f"An array of {dtype} cannot be on a device. Convert it to numbers with astype.")
    return dtype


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
