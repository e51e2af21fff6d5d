"""Lists, arrays and data frames as observations of variables, without a copy."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _dtypes, _readers
from ._errors import ArgumentError

Progress = Callable[[float], object] | None
_CONVERTED_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Part:
    """Some variables of one type. Strides are in bytes, and `memory` is a NumPy array or one of ours."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    memory: Any

    @property
    def is_on_device(self) -> bool:
        return isinstance(self.memory, _core.Array)

    def transposed(self) -> "Part":
        memory = self.memory if self.is_on_device else self.memory.T
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1], memory=memory)

    def as_one_row(self) -> "Part":
        memory = self.memory if self.is_on_device else self.memory.reshape(1, -1)
        return replace(self, shape=(1, *self.shape, 1)[:2], strides=(0, *self.strides, 0)[:2], memory=memory)


def _host_part(array: npt.NDArray[Any]) -> Part:
    return Part(array.ctypes.data, array.shape, array.strides, array.dtype, array)


def _dense_strides(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    return tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def as_numbers(values: Any, name: str) -> npt.NDArray[Any]:
    """On the host."""
    if _readers.is_on_device(values):
        part = read_part(values, name, None)
        whole = part.memory.numpy().reshape(-1).view(np.uint8)
        return np.ndarray(part.shape, part.dtype, whole, part.address - part.memory.ptr, part.strides)
    if _readers.is_a(type(values), "torch", "Tensor") and str(values.dtype) == "torch.bfloat16":
        return np.asarray(values.detach().view(sys.modules["torch"].int16)).view(_dtypes.BFLOAT16)
    if (
        _readers.is_a(type(values), "pandas", "Series")
        and not isinstance(values.dtype, np.dtype)
        and values.dtype.kind in "biuf"
    ):
        values = values.to_numpy(float, na_value=np.nan) if values.hasnans else values.to_numpy(values.dtype.type)
    on_host = _readers.as_host_array(values) if isinstance(values, np.ndarray) or hasattr(values, "detach") else None
    try:
        array = np.asarray(values) if on_host is None else on_host
        if array.dtype == object:
            if any(isinstance(each, str) for each in array.flat):
                raise ValueError("it holds text")
            array = array.astype(complex if any(isinstance(each, complex) for each in array.flat) else float)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} is not numbers: {error}. Leave it out, or convert it.") from None
    if array.dtype.kind not in "biufc" and array.dtype != _dtypes.BFLOAT16:
        held = "text" if array.dtype.kind in "SUT" else f"{array.dtype} values"
        raise ArgumentError(f"{name} is not numbers: it holds {held}. Leave it out, or convert it.")
    return array


def read_part(values: Any, name: str, started: _core.Started | None) -> Part:
    if isinstance(values, _core.Array):
        return Part(values.ptr, values.shape, _dense_strides(values.shape, values.dtype.itemsize), values.dtype, values)
    described = _readers.description_of(values)
    if described is None:
        return _host_part(as_numbers(values, name))
    address, shape, strides, given_type, *_ = described
    if shape is None or given_type is None:
        raise ArgumentError(f"{name} is a block of memory with no type or shape. Give an array.")
    dtype = _dtypes.describe(given_type)[0]
    steps = _dense_strides(tuple(shape), dtype.itemsize) if strides is None else tuple(strides)
    if any(each % dtype.alignment for each in (address, *steps)):
        raise ArgumentError(f"{name} is not aligned to its {dtype} values. Give a copy of it.")
    return Part(address, tuple(shape), steps, dtype, _core.borrow(started, values, name, 0, any_layout=True))


def column_names(values: Any) -> list[Any] | None:
    """Those of a pandas, Polars or Arrow table; None for anything else."""
    # By its type, since pandas makes an attribute of each label.
    ways = [name for name in ("column_names", "columns") if hasattr(type(values), name)]
    return list(getattr(values, ways[0])) if ways else None


def read_frame(frame: Any, started: _core.Started | None) -> list[Part]:
    parts = []
    for place, label in enumerate(column_names(frame) or ()):
        name = f"The column {label!r}"
        part = read_part(frame.iloc[:, place] if hasattr(frame, "iloc") else frame[label], name, started)
        if len(part.shape) != 1:
            raise ArgumentError(f"{name} has several values in each row. Give each a column of its own.")
        parts.append(part.as_one_row().transposed())
    return parts


class Table:
    """Parts side by side, each with a row for each observation."""

    def __init__(self, parts: list[Part], started: _core.Started) -> None:
        self.is_on_device = any(part.is_on_device for part in parts)
        self.parts = [self._beside_the_others(part, started) for part in parts if part.shape[1]]
        self.count = parts[0].shape[0] if parts else 0
        self.variables = sum(part.shape[1] for part in parts)
        self.is_complex = any(part.dtype.kind == "c" for part in parts)

    def _beside_the_others(self, part: Part, started: _core.Started) -> Part:
        if part.is_on_device or not self.is_on_device:
            return part
        values = np.ascontiguousarray(part.memory, _readable(part.dtype))
        uploaded = started.allocate(values.shape, values.dtype, pinned=False)
        _core.upload(uploaded, uploaded, values)
        return read_part(uploaded, "", started)

    def add_to(
        self, moments: _core.Moments, as_complex: bool, weights: npt.NDArray[np.float64] | None, progress: Progress
    ) -> None:
        for first, last, parts in self._readable_pieces():
            blocks: list[tuple[int, object, int, int, int]] = [
                (each.address, each.dtype, each.shape[1], each.strides[0], each.strides[1]) for each in parts
            ]
            for each in parts if as_complex else ():
                is_complex = each.dtype.kind == "c"
                blocks.append(
                    (
                        each.address + each.dtype.itemsize // 2,
                        each.dtype if is_complex else None,
                        each.shape[1],
                        each.strides[0],
                        each.strides[1],
                    )
                )

            def report(part: float, first: int = first, last: int = last) -> None:
                if progress is not None:
                    progress((first + part * (last - first)) / self.count if self.count else 1.0)

            arrays = [each.memory for each in parts if each.is_on_device]
            moments.add(last - first, blocks, arrays, None if weights is None else weights[first:last], report)

    def _readable_pieces(self) -> Iterator[tuple[int, int, list[Part]]]:
        """Another byte order, or a long double, is converted a piece at a time."""
        if all(part.dtype == _readable(part.dtype) for part in self.parts):
            yield 0, self.count, self.parts
            return
        height = max(1, _CONVERTED_AT_ONCE // self.variables)
        for first in range(0, self.count, height):
            pieces = [np.asarray(part.memory[first : first + height], _readable(part.dtype)) for part in self.parts]
            yield first, first + len(pieces[0]), [_host_part(piece) for piece in pieces]


def _readable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.char in "gG":
        return np.dtype(float if dtype.char == "g" else complex)
    return dtype.newbyteorder("=")
