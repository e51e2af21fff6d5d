"""Numba's kernels. Each is compiled by Numba, and runs from its PTX where the layout of its arguments is known."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _readers
from ._errors import ArgumentError, CompileError

if TYPE_CHECKING:
    from ._runtime import Runtime

# An element's type; the number of dimensions, or None for a number; "C", "F" or "A".
Leaf = tuple[Any, int | None, str]


def _numba_type(argument: object, leaves: Iterator[Leaf]) -> Any:
    numba = sys.modules["numba"]
    if type(argument) is tuple:
        return numba.types.BaseTuple.from_types([_numba_type(item, leaves) for item in argument])
    dtype, dimensions, order = next(leaves)
    element = numba.from_dtype(np.dtype(dtype))
    return element if dimensions is None else numba.types.Array(element, dimensions, order)


def _parameters(kind: Any) -> list[str]:
    """The types of those that an argument is spread over. An unknown type gives one that matches nothing."""
    types = sys.modules["numba"].types
    if isinstance(kind, types.Array):
        return ["int64"] * (5 + 2 * kind.ndim)
    if isinstance(kind, types.BaseTuple):
        return [parameter for item in kind for parameter in _parameters(item)]
    if isinstance(kind, types.Complex):
        return [f"float{kind.bitwidth // 2}"] * 2
    if isinstance(kind, (types.Integer, types.Float)):
        return [str(kind)]
    return ["bool" if isinstance(kind, types.Boolean) else "void"]


def _spread_alike(given: Any, declared: Any) -> bool:
    return [each == "float16" for each in _parameters(given)] == [each == "float16" for each in _parameters(declared)]


def _obstacle(compiled: Any, given: tuple[Any, ...]) -> str | None:
    library = compiled.library
    if compiled.debug:
        return "was compiled with debug=True"
    if compiled.extensions or getattr(compiled, "launch_config_sensitive", False):
        return "uses an extension of Numba's launch"
    if getattr(library, "_linking_files", None) or compiled.cooperative:
        return "is linked with other code"
    if getattr(library, "referenced_objects", None):
        return "uses a global array"
    if not all(map(_spread_alike, given, compiled.signature.args)):
        return "has Numba convert an argument"
    return None


class NumbaKernel:
    def __init__(self, runtime: "Runtime", dispatcher: Any, name: str, reads: list[int]) -> None:
        self.runtime = runtime
        self.dispatcher = dispatcher
        self.name = name
        self.reads = reads
        self.why_not_batched = ""
        self.has_specialised = False
        self.is_cooperative = False
        self.global_arrays: dict[int, object] = {}

    def specialise(self, arguments: tuple[object, ...], leaves: list[Leaf]) -> _core.Kernel | None:
        """The kernel for these types, or None if it must go through Numba's own launch."""
        remaining = iter(leaves)
        given = tuple(_numba_type(argument, remaining) for argument in arguments)
        with sys.modules["numba.cuda"].gpus[self.runtime._started.ordinal]:
            compiled = self._compile(given)
            obstacle = _obstacle(compiled, given)
            kernel = None if obstacle else self._load(compiled)
        self.has_specialised = True
        self.is_cooperative |= compiled.cooperative
        self.global_arrays.update(getattr(compiled.library, "referenced_objects", {}))
        if kernel is None:
            reason = obstacle or "has PTX or a layout of arguments that is not known here"
            self.why_not_batched = f"{reason}, so it goes through Numba's own launch"
        elif kernel.why_not_batched:
            self.why_not_batched = kernel.why_not_batched
        return kernel

    def _compile(self, given: tuple[Any, ...]) -> Any:
        dispatcher = self.dispatcher
        if given in dispatcher.overloads:
            return dispatcher.overloads[given]
        if dispatcher._can_compile:
            code = dispatcher.py_func.__code__
            if len(given) != code.co_argcount:
                names = ", ".join(code.co_varnames[: code.co_argcount])
                raise ArgumentError(
                    f"{self.name}: takes {code.co_argcount} arguments ({names}), but was given {len(given)}."
                )
            return dispatcher.compile(given)
        signatures = [each.signature for each in dispatcher.overloads.values()]
        chosen = dispatcher.typingctx.resolve_overload(dispatcher.py_func, signatures, given, {})
        if chosen is None:
            takes = " or ".join(str(signature.args) for signature in signatures)
            raise ArgumentError(
                f"{self.name}: was given {given}, but takes {takes}. Convert the arguments with astype."
            )
        return dispatcher.overloads[tuple(chosen.args)]

    def _load(self, compiled: Any) -> _core.Kernel | None:
        registers = self.dispatcher.targetoptions.get("max_registers")
        flags = [f"--maxrregcount={registers}"] if registers else []
        ptx = self.dispatcher.inspect_asm(tuple(compiled.signature.args))
        try:
            kernel = self.runtime._started.load_text(ptx, compiled.entry_name, flags, [], [])
        except CompileError:
            return None
        # A half travels as its bits.
        spread = [
            (index, parameter.replace("float16", "uint16"))
            for index, kind in enumerate(compiled.signature.args)
            for parameter in _parameters(kind)
        ]
        found = [(name.startswith("float"), size) for name, size in _core.parameter_types(kernel)]
        if found != [(name.startswith("float"), np.dtype(name).itemsize) for _, name in spread]:
            return None
        _core.describe_spread(kernel, self.name, spread)
        return kernel

    def launch_in_task(
        self, grid: object, block: object, arguments: tuple[object, ...], keywords: dict[str, Any]
    ) -> _core.Task:
        reads, writes = list(keywords["reads"]), list(keywords["writes"])
        writes += filter(_readers.is_on_device, self.global_arrays.values())

        def declare(argument: object, only_read: bool) -> None:
            if isinstance(argument, _core.ReadOnly):
                declare(argument.wrapped, only_read=True)
            elif isinstance(argument, tuple):
                for item in argument:
                    declare(item, only_read)
            elif isinstance(argument, _core.Param) or _readers.is_on_device(argument):
                (reads if only_read else writes).append(argument)

        def launch(stream: object) -> None:
            self.dispatcher[grid, block, stream, keywords.get("shared_bytes", 0)](*map(_plain, arguments))

        for index, argument in enumerate(arguments):
            declare(argument, index in self.reads)
        self.why_not_batched = self.why_not_batched or "has an argument that only Numba's own launch can pass"
        name = keywords.get("name") or self.name
        # With arguments that only Numba can type, nothing is known of the kernel.
        whole_gpu = self.is_cooperative or not self.has_specialised
        return self.runtime.task(launch, reads=reads, writes=writes, name=name, whole_gpu=whole_gpu)


def _plain(argument: object) -> object:
    if isinstance(argument, _core.ReadOnly):
        return _plain(argument.wrapped)
    if type(argument) is tuple:
        return tuple(map(_plain, argument))
    return argument.value if isinstance(argument, _core.Param) else argument
