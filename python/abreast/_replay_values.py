"""A replayed function's arguments, as a key and addresses, and its result, as a recipe."""

import dataclasses
import functools
import struct
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import _replay_arrays
from ._replay_arrays import Bounds, Refusal, locator_for

# No library looks for more.
_MOST_ALIGNMENT = 256
_PLAIN = frozenset({int, bool, str, bytes, type(None), range, type(...)})


class Arguments:
    """Calls with equal keys differ at most in their arrays' addresses, and in the state of their objects."""

    __slots__ = ("arrays", "containers", "key", "objects", "starts")

    def __init__(self, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self.key: list[Any] = []
        self.starts: list[int] = []
        self.arrays: list[object] = []
        self.containers: list[object] = []
        self.objects: list[object] = []
        self._add(args)
        if kwargs:
            self._add(kwargs.items())

    def _add(self, values: Iterable[Any]) -> None:
        key = self.key
        for value in values:
            kind = type(value)
            locator = locator_for(kind)
            # What autograd keeps on a tensor is state.
            if locator is not None and not getattr(value, "requires_grad", False) and (found := locator(value)):
                start = found[0]
                key += kind, found[1], min(start & -start, _MOST_ALIGNMENT)
                self.starts.append(start)
                self.arrays.append(value)
            else:
                key.append(kind)
                self._add_other(value, kind)

    def _add_other(self, value: Any, kind: type) -> None:
        if kind in _PLAIN:
            self.key.append(value)
        elif kind is float or kind is complex:
            self.key.append(struct.pack("dd", value.real, value.imag))  # -0.0 is not 0.0, and NaN is NaN
        elif isinstance(value, np.generic):
            self.key += value.dtype, value.tobytes()
        elif kind is tuple or kind is list or kind is dict or (isinstance(value, tuple) and hasattr(kind, "_make")):
            self.key.append(len(value))
            if kind is not tuple:
                self.containers.append(value)
                self.objects.append(kind)
            self._add(value.items() if kind is dict else value)
        elif kind is types.MethodType:  # a new one each time
            self._add((value.__func__, value.__self__))
        elif kind is slice:
            self._add((value.start, value.stop, value.step))
        else:
            self.key.append(id(value))  # a recording keeps it alive
            self.objects.append(value)


Build = Callable[[Arguments, list[object]], object]  # from the new arrays


def _is_plain_dataclass(value: object) -> bool:
    """One that is all in its `__dict__`."""
    bases = type(value).__mro__[:-1]
    return all(dataclasses.is_dataclass(base) and "__slots__" not in vars(base) for base in bases) and bool(bases)


def _with_fields(
    kind: Any, fields: Callable[[Arguments, list[object]], Any], given: Arguments, new: list[object]
) -> object:
    made = kind.__new__(kind)
    vars(made).update(fields(given, new))
    return made


class Recipe:
    """How to make a result like a watched call's. Its new arrays are filled from `sources`."""

    def __init__(self, result: object, arguments: Arguments, reached: set[int], blocks: list[Bounds]) -> None:
        self.originals: list[Any] = []
        self.sources: list[Bounds] = []
        self.makers: list[Callable[[], tuple[Any, int]]] = []
        self._inputs = {id(array): number for number, array in enumerate(arguments.arrays)}
        self._containers = {id(each): number for number, each in enumerate(arguments.containers)}
        self._reached, self._blocks = reached, blocks
        self.build = self._builder(result)

    def _builder(self, value: Any) -> Build:
        kind = type(value)
        if (number := self._inputs.get(id(value))) is not None:
            return lambda given, new: given.arrays[number]
        if (place := self._containers.get(id(value))) is not None:
            return lambda given, new: given.containers[place]
        if kind in _PLAIN or isinstance(value, (float, complex, np.generic)) or id(value) in self._reached:
            return lambda given, new: value
        if kind in (tuple, list, dict) or (isinstance(value, tuple) and hasattr(value, "_make")):
            parts = [self._builder(each) for each in (value.items() if kind is dict else value)]
            join = getattr(kind, "_make", kind)
            return lambda given, new: join([part(given, new) for part in parts])
        if kind is types.SimpleNamespace or _is_plain_dataclass(value):
            return functools.partial(_with_fields, kind, self._builder(dict(vars(value))))
        if _replay_arrays.locate(value) is None:
            raise Refusal(
                f"returns a {kind.__name__}. Return arrays on the GPU, alone or in tuples, lists, dicts and dataclasses"
            )
        return functools.partial(lambda place, given, new: new[place], self._place_of(value))

    def _place_of(self, array: object) -> int:
        for place, original in enumerate(self.originals):
            if original is array:
                return place
        begin, end = _replay_arrays.bounds_of(array)
        is_own = any(first <= begin < end <= last for first, last in self._blocks)
        if not is_own or any(begin < last and first < end for first, last in self.sources):
            raise Refusal("returns an empty array, or a view of another. Return a copy, or take the view outside")
        self.makers.append(_replay_arrays.maker_of(array))
        self.originals.append(array)
        self.sources.append((begin, end))
        return len(self.originals) - 1
