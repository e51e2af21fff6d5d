"""Lists, arrays and data frames as observations of variables, without a copy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _dtypes, _numbers, _readers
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
    mask: _numbers.Mask = None

    @property
    def is_on_device(self) -> bool:
        return isinstance(self.memory, _core.Array)

    def transposed(self) -> "Part":
        memory = self.memory if self.is_on_device else self.memory.T
        mask = None if self.mask is None else self.mask.T
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1], memory=memory, mask=mask)

    def as_one_row(self) -> "Part":
        memory = self.memory if self.is_on_device else self.memory.reshape(1, -1)
        mask = None if self.mask is None else self.mask.reshape(1, -1)
        return replace(self, shape=(1, *self.shape, 1)[:2], strides=(0, *self.strides, 0)[:2], memory=memory, mask=mask)

    def numbers(self) -> npt.NDArray[Any]:
        """On the host, in a type that NumPy can compute with."""
        if not self.is_on_device:
            return _dtypes.widened(self.memory)
        whole = self.memory.numpy().reshape(-1).view(np.uint8)
        return _dtypes.widened(np.ndarray(self.shape, self.dtype, whole, self.address - self.memory.ptr, self.strides))


def host_part(array: npt.NDArray[Any], mask: _numbers.Mask = None) -> Part:
    return Part(array.ctypes.data, array.shape, array.strides, array.dtype, array, mask)


def _dense_strides(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    return tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def stacked(parts: list[Part], name: str) -> Part:
    """On the host, along a new first axis."""
    if len({part.shape for part in parts}) > 1:
        raise ArgumentError(f"{name} has rows of different shapes. Give as many values in each.")
    values = np.array([part.numbers() for part in parts])
    if all(part.mask is None for part in parts):
        return host_part(values)
    return host_part(
        values, np.array([np.zeros(part.shape, bool) if part.mask is None else part.mask for part in parts])
    )


def read_part(values: Any, name: str, started: _core.Started | None) -> Part:
    values, mask = _numbers.unwrapped(values, name)
    part = _read_unwrapped(values, name, started)
    return part if mask is None else replace(part, mask=mask if part.mask is None else mask | part.mask)


def _read_unwrapped(values: Any, name: str, started: _core.Started | None) -> Part:
    if _numbers.holds_arrays(values):
        return stacked([read_part(each, name, started) for each in values], name)
    if isinstance(values, _core.Array):
        return Part(values.ptr, values.shape, _dense_strides(values.shape, values.dtype.itemsize), values.dtype, values)
    described = _readers.description_of(values)
    if described is None:
        return host_part(*_numbers.on_host(values, name))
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


def _unmasked_rows(parts: list[Part]) -> npt.NDArray[np.bool_] | None:
    masks = [part.mask for part in parts if part.mask is not None]
    if not masks:
        return None
    masked = masks[0][:, :1]
    if len(masks) < sum(part.shape[1] != 0 for part in parts) or any((mask != masked).any() for mask in masks):
        raise ArgumentError(
            "Some observations are masked in only some of the variables, so each pair of variables would need a count "
            "of its own. Mask whole observations, as np.ma.mask_rows and mask_cols do, or fill the masked values. "
            "np.ma.cov counts pair by pair."
        )
    return ~masked[:, 0]


class Table:
    """Parts side by side, each with a row for each observation. `unmasked` is None, or says which of those count."""

    def __init__(self, parts: list[Part], started: _core.Started) -> None:
        self.unmasked = _unmasked_rows(parts)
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
            yield first, first + len(pieces[0]), [host_part(piece) for piece in pieces]


def _readable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.char in "gG":
        return np.dtype(float if dtype.char == "g" else complex)
    return dtype.newbyteorder("=")
