"""`abreast run --replay`: a function is wrapped just after its definition, as a decorator would have done it.

A script's own functions are defined while it runs, so its top level is traced until they have been.
"""

import atexit
import builtins
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ._run_notes import note

Tracer = Callable[[FrameType, Any, Any], Any]


def _import_abreast() -> Any:
    """The program's own, else the command's."""
    if "abreast" not in sys.modules and importlib.util.find_spec("abreast") is None:
        spec: Any = importlib.util.spec_from_file_location("abreast", Path(__file__).with_name("__init__.py"))
        sys.modules["abreast"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["abreast"])
    return importlib.import_module("abreast")


def _report(target: str, replayed: Any) -> None:
    why_not = f". Its last call was not: {replayed.why_not}" if replayed.why_not else ""
    note(target, f"was replayed {replayed.replayed} times{why_not}")


def _wrap(target: str, variables: dict[str, Any]) -> None:
    first, *rest = target.partition(":")[2].split(".")
    try:
        if not rest:
            replayed = variables[first] = _import_abreast().replay(variables[first])
        else:
            owner = variables[first]
            for name in rest[:-1]:
                owner = getattr(owner, name)
            method = vars(owner)[rest[-1]]
            is_wrapped = isinstance(method, (staticmethod, classmethod))
            replayed = _import_abreast().replay(method.__func__ if is_wrapped else method)
            setattr(owner, rest[-1], type(method)(replayed) if is_wrapped else replayed)
    except Exception as error:
        return note(target, f"could not be replayed: {type(error).__name__}: {error}")
    note(target, "was given to abreast.replay")
    atexit.register(_report, target, replayed)


def _names_of(frame: FrameType) -> set[str]:
    """A script also goes by its file's name."""
    names = {frame.f_globals.get("__name__", ""), getattr(frame.f_globals.get("__spec__"), "name", "")}
    return names | {Path(frame.f_code.co_filename).stem} if "__main__" in names else names


class _TopLevel:
    """Traces the next frame, which is a module's."""

    def __init__(self, targets: list[str]) -> None:
        self._targets, self._outer = targets, sys.gettrace()
        self._import = builtins.__import__
        self._waiting: list[str] = []
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: Any, value: Any) -> Tracer | None:
        self._waiting = [each for each in self._targets if each.partition(":")[0] in _names_of(frame)]
        if not self._waiting:
            sys.settrace(self._outer)
            return self._outer(frame, event, value) if self._outer else None
        vars(builtins)["__import__"] = self._import_untraced
        sys.settrace(lambda *_: None)
        return self._on_line

    # Tracing would make importing a large library take half as long again.
    def _import_untraced(self, *args: Any, **kwargs: Any) -> Any:
        tracer = sys.gettrace()
        sys.settrace(self._outer if self._waiting else tracer)
        try:
            return self._import(*args, **kwargs)
        finally:
            sys.settrace(tracer)

    def _on_line(self, frame: FrameType, event: Any, value: Any) -> Tracer | None:
        for target in self._waiting[:]:
            if target.partition(":")[2].partition(".")[0] in frame.f_globals:
                self._waiting.remove(target)
                _wrap(target, frame.f_globals)
        if self._waiting and event != "return":
            return self._on_line
        self._waiting = []
        if builtins.__import__ == self._import_untraced:
            vars(builtins)["__import__"] = self._import
        sys.settrace(self._outer)
        frame.f_trace = None
        return None


def apply_when_defined(targets: list[str]) -> None:
    first_names = {target.partition(":")[2].partition(".")[0] for target in targets}

    def on_event(event: str, details: tuple[Any, ...]) -> None:
        if event == "exec" and isinstance(details[0], CodeType) and not first_names.isdisjoint(details[0].co_names):
            _TopLevel(targets)

    sys.addaudithook(on_event)
