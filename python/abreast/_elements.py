"""An array of one element, as a number. Each of these waits for the tasks that write it."""

import builtins
import numbers
import operator
from typing import Any

import numpy as np

from . import _arrays, _dtypes, _errors
from ._core import Array
from ._errors import ArgumentError

_FIX = "Index one element, or use .numpy()."


def _only_element(array: Array) -> Any:
    if array.size != 1:
        raise ArgumentError(f"An array of {array.size} elements is not a number. {_FIX}")
    values = _arrays.to_numpy(array).reshape(1)
    return (_dtypes.from_bfloat16(values) if values.dtype == _dtypes.BFLOAT16 else values)[0]


def truth_of(array: Array) -> bool:
    if array.size == 1:
        return bool(_only_element(array))
    if array.size:
        _errors.warn(
            f"An abreast array of {array.size} elements is true whatever it holds. Use .numpy().any() or .all()."
        )
    return bool(len(array))


def converted(array: Array, kind: str) -> Any:
    if kind != "index":
        return getattr(builtins, kind)(_only_element(array).item())
    # As in NumPy. Other libraries try this first, to tell an index from an array of them.
    if array.ndim or array.dtype.kind not in "iu":
        raise ArgumentError(f"Only one element of an integer array can be an index. {_FIX}")
    return int(_only_element(array))


def compared(array: Array, other: Any, method: str) -> Any:
    """Two arrays are equal only if they are one object, so that lists and dicts can find them."""
    if isinstance(other, Array) and method not in ("__eq__", "__ne__"):
        other = _only_element(other)
    if not isinstance(other, (numbers.Number, np.bool_)):
        return NotImplemented
    return bool(getattr(operator, method)(_only_element(array), other))
