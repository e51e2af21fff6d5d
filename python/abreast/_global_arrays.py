"""Finds the device arrays that a Numba kernel names as globals or in its closure. Their addresses are in its code."""

import contextlib
import dis
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from ._readers import is_a


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _named_by(function: Any) -> Iterator[object]:
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is still empty
            closure[name] = cell.cell_contents
    value = None
    for instruction in _instructions(function.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = (function.__globals__ if instruction.opname == "LOAD_GLOBAL" else closure).get(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value):
            value = vars(value).get(instruction.argval)
        else:
            continue
        yield value


def arrays_named_by(dispatcher: object) -> dict[int, object]:
    """By their ids, with those of the device functions that it calls."""
    seen: dict[int, object] = {}
    waiting: list[Any] = [dispatcher]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, tuple):
            waiting += value
        elif is_a(type(value), "numba.cuda.dispatcher", "CUDADispatcher") or is_a(
            type(value), "numba_cuda_mlir.descriptor", "MLIRDispatcher"
        ):
            waiting += _named_by(value.py_func)
    return {key: value for key, value in seen.items() if hasattr(type(value), "__cuda_array_interface__")}
