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
    return _dtypes.widened(_arrays.to_numpy(array).reshape(1))[0]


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
    """Lists and dicts find an array by ==, so that goes by value only where it plainly means an element."""
    is_equality = method in ("__eq__", "__ne__")
    if isinstance(other, Array) and (not is_equality or array.ndim == other.ndim == 0):
        other = _only_element(other)
    if not isinstance(other, (numbers.Number, np.bool_)):
        return NotImplemented
    if is_equality and array.size != 1:
        _errors.warn(f"An abreast array of {array.size} elements equals no number, whatever it holds. {_FIX}")
        return NotImplemented
    return bool(getattr(operator, method)(_only_element(array), other))
