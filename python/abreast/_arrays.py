"""Copies, and the parts of Array that are written in Python."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _dtypes, _readers
from ._core import Array, Param, Task
from ._errors import ArgumentError

Shape = int | Sequence[int]


def as_shape(given: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given)) if isinstance(given, (tuple, list)) else (operator.index(given),)
    except TypeError:
        raise ArgumentError(
            f"A shape is an integer or a tuple of them, not a {type(given).__name__} like this one. "
            "To upload values, use ab.array."
        ) from None


def new_shape(given: tuple[Any, ...], size: int) -> tuple[int, ...]:
    shape = as_shape(given[0] if len(given) == 1 else given)
    known = -math.prod(shape)
    if shape.count(-1) == 1 and known > 0:
        shape = tuple(size // known if each == -1 else each for each in shape)
    if math.prod(shape) != size or any(each < 0 for each in shape):
        raise ArgumentError(f"reshape: {size} elements do not make the shape {given[0] if len(given) == 1 else given}.")
    return shape


def read(argument: object) -> _core.ReadOnly:
    """Promises that the kernel only reads this argument, so that others may read it meanwhile."""
    return _core.ReadOnly(argument)


def part(array: object, index: object) -> _core.ArrayPart:
    """Passes all of `array` to a task, and promises that it uses only `array[index]`.

    Tasks on parts that do not meet may overlap. The index has integers and slices, as `np.s_[1:-1, 0]` gives them.
    `ABREAST_SERIAL=1` checks the promise.
    """
    return _core.ArrayPart(array, index)


def to_numpy(array: Array) -> npt.NDArray[Any]:
    if array.is_pinned and array.size:
        _core.wait_for_array(array)
        return np.asarray(_readers.PinnedBytes(array)).view(array.dtype).reshape(array.shape)
    values = np.empty(array.shape, array.dtype)
    _core.download(values, array)
    return values


def to_requested_numpy(array: Array, dtype: npt.DTypeLike | None, copy: bool | None) -> npt.NDArray[Any]:
    if copy is False and not array.is_pinned:
        raise ValueError("An array in device memory cannot reach NumPy without a copy.")
    values = to_numpy(array)
    return values.astype(values.dtype if dtype is None else dtype, copy=bool(copy) and array.is_pinned)


def _value_of(given: object) -> object:
    return given.value if isinstance(given, Param) else given


def _on_device(given: object, beside: object, index: int) -> Array | None:
    value, other = _value_of(given), _value_of(beside)
    if isinstance(value, Array):
        return value
    if not _readers.is_on_device(value) and not isinstance(value, _core.ArrayPart):  # borrow refuses a part
        return None
    return _core.borrow(_core.Started(other.device) if isinstance(other, Array) else None, value, "copy", index)


def _check_alike(to: Array | npt.NDArray[Any], source: Array | npt.NDArray[Any]) -> None:
    if to.dtype.newbyteorder("=") != source.dtype.newbyteorder("="):
        raise ArgumentError(
            f"copy: the destination holds {to.dtype}, but the source holds {source.dtype}. Convert it with "
            f'astype("{to.dtype}"), or see the same bytes as that type with view.'
        )
    if to.size != source.size or (to.shape != source.shape and to.ndim > 1 and source.ndim > 1):
        raise ArgumentError(
            f"copy: the destination has the shape {to.shape}, but the source has {source.shape}. Slice or reshape one."
        )


def copy(dst: object, src: object) -> Task:
    """Copies between two arrays of one type and size, of any library. At least one must be on a device.

    A source on the host may be changed as soon as the call returns. With a destination on the host, the call blocks
    until it is written.
    """
    to, source = _on_device(dst, src, 0), _on_device(src, dst, 1)
    if to is None:
        return _download(dst, source)
    to_operand = dst if isinstance(dst, Param) else to
    if source is not None:
        _check_alike(to, source)
        return _core.copy(to_operand, src if isinstance(src, Param) else source)
    values = _readers.as_host_array(src)
    if values is None:
        if to.dtype.kind in "biu" and np.size(src) and np.asarray(src).dtype.kind in "fc":  # type: ignore[arg-type]
            raise ArgumentError(f"copy: the destination holds {to.dtype}, but the source has fractions. Round them.")
        values = _dtypes.converted(src, to.dtype)
    _check_alike(to, values)
    return _core.upload(to_operand, to, np.ascontiguousarray(values, to.dtype))


def _download(dst: object, source: Array | None) -> Task:
    values = _readers.as_host_array(dst)
    if source is None or values is None:
        raise ArgumentError(
            "copy: one side must be on a device, and the destination must be an array. Use NumPy's copyto."
        )
    if _core.recording_plan() is not None:
        raise ArgumentError("copy: a plan cannot write ordinary host memory. Copy into ab.pinned memory.")
    if not values.flags.writeable:
        raise ArgumentError("copy: the destination is read-only. Use a copy of it.")
    _check_alike(values, source)
    if values.flags.c_contiguous and values.dtype.isnative:
        _core.download(values, source)
    else:
        values[...] = to_numpy(source).reshape(values.shape)
    return Task()


def assign(part: Array, values: Any) -> None:
    if not _readers.is_on_device(_value_of(values)):
        on_host = _readers.as_host_array(values)
        filled = np.empty(part.shape, part.dtype)
        filled[...] = _dtypes.converted(values if on_host is None else on_host, part.dtype)
        values = filled
    copy(part, values)


def zero(array: object) -> Task:
    """Sets every byte of an array on a device to 0."""
    to = _on_device(array, None, 0)
    if to is None:
        raise ArgumentError(f"zero takes an array on a device, not a {type(_value_of(array)).__name__}.")
    return _core.zero(array if isinstance(array, Param) else to)
