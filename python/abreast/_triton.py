"""Triton's compiled kernels, which run from their PTX."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core, _readers
from ._errors import ArgumentError

_WARP_SIZE = 32
_PLAIN = re.compile(r"constexpr|\*\w+|[iu]\d+|fp32|fp64")
_TYPE_NAMES = {"i1": "bool", "u1": "bool", "bf16": "bfloat16"}


def _type_name(spelling: str) -> str:
    """NumPy's, for Triton's "fp32" or "u8"."""
    kind = spelling.rstrip("0123456789")
    return _TYPE_NAMES.get(spelling) or {"i": "int", "u": "uint", "fp": "float"}.get(kind, kind) + spelling[len(kind) :]


def _start_and_type(array: object) -> tuple[int, str] | None:
    if isinstance(array, _core.Array):
        return array.ptr, str(array.dtype)
    found = _readers.description_of(array)
    if found is None or found[3] is None:
        return None
    dtype = np.dtype(found[3]) if isinstance(found[3], str) else found[3]
    return found[0], str(dtype).removeprefix("torch.")


class TritonKernel:
    """`kernel[grid](*args)` takes all the function's arguments, as the compiled kernel does.

    Triton builds a kernel for its first arguments' types, constants and alignments, so each launch checks those.
    """

    def __init__(self, started: _core.Started, compiled: Any, reads: list[int]) -> None:
        facts, source = compiled.metadata, compiled.src
        self._types = list(getattr(source, "signature", {}).items())
        is_plain = all(isinstance(kind, str) and _PLAIN.fullmatch(kind) for _, kind in self._types)
        has_scratch = facts.global_scratch_size or getattr(facts, "profile_scratch_size", 0)
        if not hasattr(source, "constants") or not is_plain or has_scratch or facts.num_ctas != 1:
            raise ArgumentError(
                f"{compiled.name} takes tuples, tensor descriptors or 16-bit reals, or uses clusters or scratch "
                "memory. Launch it inside ab.task."
            )
        self._constants = {index: getattr(value, "value", value) for (index,), value in source.constants.items()}
        self._multiples = {index: dict(each).get("tt.divisibility", 1) for (index,), each in source.attrs.items()}
        self._passed = [index for index in range(len(self._types)) if index not in self._constants]
        flags = [] if facts.enable_fp_fusion else ["--fmad=false"]
        own_reads = [place for place, index in enumerate(self._passed) if index in reads]
        self._kernel = started.load_text(compiled.asm["ptx"], compiled.name, flags, own_reads, [])
        self._no_scratch = [0] * (len(_core.parameter_types(self._kernel)) - len(self._passed))
        # PTX does not show which integers have a sign.
        kinds = [(index, self._types[index][1]) for index in self._passed]
        spread = [(index, "int64" if kind.startswith("*") else _type_name(kind)) for index, kind in kinds]
        _core.describe_spread(self._kernel, compiled.name, spread + [(0, "int64")] * len(self._no_scratch))
        self._threads = facts.num_warps * _WARP_SIZE
        self._options = {"shared_bytes": facts.shared, "cooperative": facts.launch_cooperative_grid}

    def __getattr__(self, name: str) -> Any:
        if name in ("name", "device", "effects", "why_not_batched"):
            return getattr(self._kernel, name)
        raise AttributeError(name)

    def __repr__(self) -> str:
        return repr(self._kernel)

    def __getitem__(self, grid: int | Sequence[int]) -> Callable[..., _core.Task]:
        return functools.partial(self._launch, self._kernel[grid, self._threads])

    def _launch(self, launcher: _core.Launcher, *args: Any, **keywords: Any) -> _core.Task:
        if len(args) != len(self._types):
            names = ", ".join(name for name, _ in self._types)
            raise ArgumentError(
                f"{self.name}: takes {len(self._types)} arguments ({names}), but was given {len(args)}."
            )
        for index, argument in enumerate(args):
            if built_for := self._mismatch(index, argument):
                raise ArgumentError(
                    f"{self.name}: was compiled with {self._types[index][0]} as {built_for}. Compile it for these "
                    "arguments, or list that one in do_not_specialize."
                )
        return launcher(*[args[index] for index in self._passed], *self._no_scratch, **self._options, **keywords)

    def _mismatch(self, index: int, argument: Any) -> str:
        while isinstance(argument, (_core.ReadOnly, _core.ArrayPart)):
            argument = argument.wrapped if isinstance(argument, _core.ReadOnly) else argument.whole
        kind, multiple = self._types[index][1], self._multiples.get(index, 1)
        if index in self._constants:
            return "" if argument == self._constants[index] else repr(self._constants[index])
        if isinstance(argument, _core.Param):
            if multiple != 1:
                return f"a multiple of {multiple}, which a Param's later values need not be"
            argument = argument.value
        if not kind.startswith("*"):
            return f"a multiple of {multiple}" if multiple != 1 and operator.index(argument) % multiple else ""
        found, element = _start_and_type(argument), _type_name(kind.removeprefix("*").removeprefix("k"))
        if found is None or (found[1] != element and not kind.startswith("*fp8")):
            return f"a {element} array on the GPU"
        return f"an array that starts at a multiple of {multiple} bytes" if found[0] % multiple else ""
