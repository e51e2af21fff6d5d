"""Numba's kernels. Each is compiled by Numba, and runs from its PTX where the layout of its arguments is known."""

import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from . import _core, _readers, _tasks
from ._errors import ArgumentError, CompileError
from ._given_streams import AsEmptyArray
from ._global_arrays import arrays_named_by

# An element's type; the number of dimensions, or None for a number; "C", "F" or "A".
Leaf = tuple[Any, int | None, str]


class NeedsOwnLaunch(Exception):
    """With the reason, which completes "the kernel ..."."""


class NumbaKernel:
    """For numba-cuda and Numba's built-in target. numba-cuda-mlir's differences are in a subclass."""

    package = "numba"
    takes_memrefs = False

    def __init__(self, started: _core.Started, dispatcher: Any, name: str, reads: list[int]) -> None:
        self.started = started
        self.dispatcher = dispatcher
        self.name = name
        self.reads = reads
        self.why_not_batched = ""
        self.has_specialised = False
        self.is_cooperative = False
        self.global_arrays: dict[int, object] = {}

    def specialise(self, arguments: tuple[object, ...], leaves: list[Leaf]) -> _core.Kernel | None:
        """The kernel for these types, or None if it must go through Numba's own launch."""
        try:
            remaining = iter(leaves)
            given = tuple(self._type_of(argument, remaining) for argument in arguments)
            with sys.modules[f"{self.package}.cuda"].gpus[self.started.ordinal]:
                kernel = self._build(given)
        except NeedsOwnLaunch as reason:
            self.why_not_batched = f"{reason}, so it goes through Numba's own launch"
            return None
        self.why_not_batched = kernel.why_not_batched or self.why_not_batched
        return kernel

    def _build(self, given: tuple[Any, ...]) -> _core.Kernel:
        compiled = self._compile(given)
        global_arrays = self._global_arrays(compiled)
        self.has_specialised = True
        self.is_cooperative |= compiled.cooperative
        self.global_arrays.update(global_arrays)
        if obstacle := self._obstacle(compiled):
            raise NeedsOwnLaunch(obstacle)
        if global_arrays:
            raise NeedsOwnLaunch("uses a global array")
        if not all(map(self._spread_alike, given, compiled.signature.args)):
            raise NeedsOwnLaunch("has Numba convert an argument")
        kernel = self._load(compiled)
        if kernel is None:
            raise NeedsOwnLaunch("has PTX or a layout of arguments that is not known here")
        return kernel

    @property
    def types(self) -> Any:
        return sys.modules["numba"].types

    def _element(self, dtype: np.dtype[Any]) -> Any:
        return sys.modules["numba"].from_dtype(dtype)

    def _array(self, dtype: np.dtype[Any], dimensions: int, order: str) -> Any:
        return self.types.Array(self._element(dtype), dimensions, order)

    def _type_of(self, argument: object, leaves: Iterator[Leaf]) -> Any:
        if type(argument) is tuple:
            return self.types.BaseTuple.from_types([self._type_of(item, leaves) for item in argument])
        dtype, dimensions, order = next(leaves)
        return self._element(np.dtype(dtype)) if dimensions is None else self._array(np.dtype(dtype), dimensions, order)

    def _parameters(self, kind: Any) -> list[str]:
        """The types of those that an argument is spread over. An unknown type gives one that matches nothing."""
        types = self.types
        if isinstance(kind, types.Array):
            return ["int64"] * (5 + 2 * kind.ndim)
        if isinstance(kind, types.BaseTuple):
            return [parameter for item in kind for parameter in self._parameters(item)]
        if isinstance(kind, types.Complex):
            return [f"float{kind.bitwidth // 2}"] * 2
        if isinstance(kind, (types.Integer, types.Float)):
            return [str(kind)]
        return ["bool" if isinstance(kind, types.Boolean) else "void"]

    def _spread_alike(self, given: Any, declared: Any) -> bool:
        one, other = ([each == "float16" for each in self._parameters(kind)] for kind in (given, declared))
        return one == other

    def _compile(self, given: tuple[Any, ...]) -> Any:
        dispatcher = self.dispatcher
        if given in dispatcher.overloads:
            return dispatcher.overloads[given]
        if not dispatcher._can_compile:
            return self._choose(dispatcher.overloads.values(), given)
        self._check_count(given)
        return dispatcher.compile(given)

    def _check_count(self, given: tuple[Any, ...]) -> None:
        code = self.dispatcher.py_func.__code__
        if len(given) != code.co_argcount:
            names = ", ".join(code.co_varnames[: code.co_argcount])
            raise ArgumentError(
                f"{self.name}: takes {code.co_argcount} arguments ({names}), but was given {len(given)}."
            )

    def _best_of(self, builds: Collection[Any], given: tuple[Any, ...]) -> Any:
        by_types = {tuple(each.signature.args): each for each in builds}
        signatures = [each.signature for each in builds]
        chosen = self.dispatcher.typingctx.resolve_overload(self.dispatcher.py_func, signatures, given, {})
        return None if chosen is None else by_types[tuple(chosen.args)]

    def _choose(self, builds: Collection[Any], given: tuple[Any, ...]) -> Any:
        chosen = self._best_of(builds, given)
        if chosen is None:
            takes = " or ".join(str(each.signature.args) for each in builds)
            raise ArgumentError(
                f"{self.name}: was given {given}, but takes {takes}. Convert the arguments with astype."
            )
        return chosen

    def _global_arrays(self, compiled: Any) -> dict[int, object]:
        return getattr(compiled.library, "referenced_objects", {})

    def _obstacle(self, compiled: Any) -> str | None:
        if compiled.debug:
            return "was compiled with debug=True"
        if compiled.extensions or getattr(compiled, "launch_config_sensitive", False):
            return "uses an extension of Numba's launch"
        if getattr(compiled.library, "_linking_files", None) or compiled.cooperative:
            return "is linked with other code"
        return None

    def _ptx(self, compiled: Any) -> tuple[str, str]:
        """And the kernel's symbol in it."""
        return self.dispatcher.inspect_asm(tuple(compiled.signature.args)), compiled.entry_name

    def _load(self, compiled: Any) -> _core.Kernel | None:
        registers = self.dispatcher.targetoptions.get("max_registers")
        flags = [f"--maxrregcount={registers}"] if registers else []
        try:
            kernel = self.started.load_text(*self._ptx(compiled), flags, [], [])
        except CompileError:
            return None
        # A half travels as its bits.
        spread = [
            (index, "uint16" if parameter == "float16" else parameter)
            for index, kind in enumerate(compiled.signature.args)
            for parameter in self._parameters(kind)
        ]
        found = [(name.startswith("float"), size) for name, size in _core.parameter_types(kernel)]
        if found != [(name.startswith("float"), np.dtype(name).itemsize) for _, name in spread]:
            return None
        _core.describe_spread(kernel, self.name, spread)
        return kernel

    @functools.cached_property
    def _named_arrays(self) -> dict[int, object]:
        return arrays_named_by(self.dispatcher)

    def launch_in_task(
        self,
        shape: int | tuple[object, object],
        given_stream: AsEmptyArray | None,
        arguments: tuple[object, ...],
        keywords: dict[str, Any],
    ) -> _core.Task:
        """`shape` is the grid and the block, or the number of threads from `forall`."""
        reads, writes = list(keywords["reads"]), list(keywords["writes"])
        if given_stream is not None:
            reads.append(given_stream)
        global_arrays = self.global_arrays if self.has_specialised else self._named_arrays
        writes += filter(_readers.is_on_device, global_arrays.values())

        def declare(argument: object, only_read: bool) -> None:
            if isinstance(argument, _core.ReadOnly):
                declare(argument.wrapped, only_read=True)
            elif isinstance(argument, tuple):
                for item in argument:
                    declare(item, only_read)
            elif isinstance(argument, (_core.Param, _core.ArrayPart)) or _readers.is_on_device(argument):
                (reads if only_read else writes).append(argument)

        def launch(stream: object) -> None:
            if isinstance(shape, int):
                launcher = self.dispatcher.forall(shape, 0, stream, keywords["shared_bytes"])
            else:
                launcher = self.dispatcher[(*shape, stream, keywords["shared_bytes"])]
            launcher(*map(_plain, arguments))

        for index, argument in enumerate(arguments):
            declare(argument, index in self.reads)
        self.why_not_batched = self.why_not_batched or "has an argument that only Numba's own launch can pass"
        name = keywords.get("name") or self.name
        # With arguments that only Numba can type, nothing is known of the kernel.
        whole_gpu = self.is_cooperative or not self.has_specialised
        return _tasks.callback(self.started, launch, reads=reads, writes=writes, name=name, whole_gpu=whole_gpu)


def _plain(argument: object) -> object:
    if isinstance(argument, _core.ReadOnly):
        return _plain(argument.wrapped)
    if isinstance(argument, _core.ArrayPart):
        return _plain(argument.whole)
    if type(argument) is tuple:
        return tuple(map(_plain, argument))
    return argument.value if isinstance(argument, _core.Param) else argument
