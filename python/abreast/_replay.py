"""`replay`: when to run a function, when to watch it, and when to replay it."""

import contextlib
import functools
import gc
import inspect
import math
import operator
import os
import reprlib
import sys
import threading
import types
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from . import _core, _replay_arrays, _replay_recording, _replay_settings
from ._errors import ArgumentError, DeviceError, DeviceFault, Error, StateError, warn
from ._replay_arrays import Refusal
from ._replay_gradients import Gradients
from ._replay_recording import Recording
from ._replay_state import Snapshot, Unguarded
from ._replay_values import Arguments
from ._replay_watch import Watched
from ._runtime import default_runtime

_Given = ParamSpec("_Given")
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")

MOST_KEYS = 8
# A library's first calls load kernels and try algorithms, so one bad sighting proves nothing.
_MOST_SETBACKS = 3
# A recording that was replayed this often has paid for being watched.
_REPLAYS_THAT_PAY = 20
_MOST_STRANGERS_IN_A_ROW = 64

_WARMING_UP = "it has not been watched twice with such arguments yet"
_watching = threading.Lock()


def _key_of(arguments: Arguments) -> tuple[Hashable, ...]:
    return *arguments.key, *[read() for read in _replay_settings.readers(len(sys.modules))]


class _Entry:
    """All that is known of the calls with one key."""

    def __init__(self, objects: list[object]) -> None:
        self.objects = objects  # whose ids are in the key
        self.setbacks = 0
        self.pause = _core.Pause()
        self.last_used = 0
        self.forget()

    def forget(self) -> None:
        self.watched: Watched | None = None
        self.snapshot: Snapshot | None = None  # from just after that call
        self.recording: Recording | None = None


class _PerInstance(Unguarded, dict[object, Any]):
    """An object's bound methods. A copy of the object starts with none."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return dict, ()


class Replayed(Generic[_Given, _Result]):
    """A function that `replay` has decorated."""

    def __init__(self, function: Callable[_Given, _Result], strict: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._strict = function, strict
        self._name = getattr(function, "__qualname__", type(function).__name__)
        self._entries: dict[tuple[Hashable, ...], _Entry] = {}
        self._strangers = 0
        self._said: set[str] = set()
        self._always_runs = "ABREAST_REPLAY is off" if _is_switched_off() else ""
        self._pause = _core.Pause()
        self._calls = 0
        self._bound: dict[int, Replayed[..., _Result]] = {}  # for objects that cannot keep their own
        self._looped = 0  # of the replays, with no round trip
        self.replayed = 0
        """How many calls were replayed."""
        self.why_not = ""
        """Why the last call was not replayed, or "" if it was."""

    def __call__(self, *args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
        if self._always_runs:
            return self._run(self._always_runs, args, kwargs)
        if self._pause.calls_left:
            return self._run_paused(self._pause, args, kwargs)
        if _watching.locked() or _core.holds_tasks():
            return self._run("it is inside a scope, a recording or a call that is being watched", args, kwargs)
        arguments = Arguments(args, kwargs)
        key = _key_of(arguments)
        entry = self._entries.get(key)
        if entry is None:
            return self._meet(key, arguments, args, kwargs)
        self._strangers = 0
        entry.last_used = self._calls = self._calls + 1
        if entry.pause.calls_left:
            return self._run_paused(entry.pause, args, kwargs)
        if entry.recording is not None and entry.recording.gradients.put_in_place():
            try:
                outcome, result = entry.recording.run(arguments)
            except DeviceError as error:
                if isinstance(error, DeviceFault):
                    raise
                self._set_back(entry, Refusal(f"has work that the driver refuses in a graph: {error}"))
                return self._run(self.why_not, args, kwargs)
            if outcome == _replay_recording.QUEUED:
                self.replayed += 1
                self.why_not = ""
                return result  # type: ignore[no-any-return]
            if outcome == _replay_recording.IN_A_CAPTURE:
                return self._run("its stream is being captured", args, kwargs)
            if outcome == _replay_recording.RESEEDED:
                self._set_back(entry, _keeps_changing("finds PyTorch's seed changed"))
            else:
                self._count_setback(entry, _UNMOVABLE)
        elif entry.snapshot is not None:
            self._heed_changes(entry, entry.snapshot)
        if entry.pause.calls_left:
            return self._run_paused(entry.pause, args, kwargs)
        return self._watch(entry, arguments, args, kwargs)

    def repeat(self, times: int, /, *args: Any, until: Any = None, **kwargs: Any) -> int:
        """Calls it `times` times, or until the one element of the array `until` is true after a call.

        Returns the number of calls.
        """
        if operator.index(times) < 0:
            raise ArgumentError(f"repeat was asked for {times} calls. Give 0 or more.")
        if until is not None and math.prod(getattr(until, "shape", (0,))) != 1:
            raise ArgumentError(
                f"until is {reprlib.repr(until)}. Give an array of one element, which the function sets."
            )
        done = 0
        while done < times:
            self(*args, **kwargs)
            done += 1
            if until is None:
                continue
            if _replay_arrays.is_true(until):
                break
            arguments = Arguments(args, kwargs)
            entry = self._entries.get(_key_of(arguments)) if done < times and not self.why_not else None
            if entry is None or entry.recording is None:
                continue
            ran, is_stopped = entry.recording.loop(arguments, min(times - done, sys.maxsize), until) or (0, False)
            done += ran
            self.replayed += ran
            self._looped += ran
            entry.recording.replays += ran
            if is_stopped:
                break
        return done

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> "Replayed[_Given, _Result]": ...
    @overload
    def __get__(
        self: "Replayed[Concatenate[Any, _Rest], _Result]", instance: object, owner: type | None = None
    ) -> "Replayed[_Rest, _Result]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or isinstance(self._function, staticmethod):
            return self
        if isinstance(instance, type) or not hasattr(instance, "__dict__"):
            if id(instance) not in self._bound and len(self._bound) == MOST_KEYS:
                del self._bound[next(iter(self._bound))]
            methods: dict[Any, Any] = self._bound
            key: object = id(instance)
        else:
            methods, key = vars(instance).get("_abreast_replayed", {}), self
            if type(methods) is not _PerInstance or methods.get("owner") != id(instance):
                methods = vars(instance)["_abreast_replayed"] = _PerInstance(owner=id(instance))
        if key not in methods:
            methods[key] = Replayed(types.MethodType(self._function, instance), self._strict)
        return methods[key]

    def __reduce__(self) -> Any:
        """By name, as a function is, if it stands in for one. A copy has no recordings."""
        is_named = getattr(sys.modules.get(self.__module__), self._name, None) is self
        return self._name if is_named else (Replayed, (self._function, self._strict))

    def __repr__(self) -> str:
        return f"<abreast.replay of {self._name}>"

    def _run(self, why: str, args: Any, kwargs: Any) -> _Result:
        self.why_not = why
        return self._function(*args, **kwargs)

    def _run_paused(self, pause: _core.Pause, args: Any, kwargs: Any) -> _Result:
        if self._strict or pause.why not in self._said:
            self._said.add(pause.why)
            self.why_not = pause.why
            message = f"{self._name} is not replayed: {pause.why.rstrip('.')}."
            if self._strict:
                raise StateError(message)
            warn(message)
        pause.calls_left -= 1
        return self._run(pause.why, args, kwargs)

    def _meet(self, key: tuple[Hashable, ...], arguments: Arguments, args: Any, kwargs: Any) -> _Result:
        if len(self._entries) == MOST_KEYS:
            del self._entries[min(self._entries, key=lambda each: self._entries[each].last_used)]
        entry = self._entries[key] = _Entry(arguments.objects)
        entry.last_used = self._calls = self._calls + 1
        self._strangers += 1
        if self._strangers < _MOST_STRANGERS_IN_A_ROW:
            return self._run(_WARMING_UP, args, kwargs)
        self._strangers = 0
        self._pause.begin(f"it {_ALWAYS_NEW}")
        return self._run_paused(self._pause, args, kwargs)

    def _heed_changes(self, entry: _Entry, snapshot: Snapshot) -> None:
        """Until there is a recording, other gradients are no change: the next watched call shows if they matter."""
        changes = snapshot.changes()
        others = [label for label in changes if label not in snapshot.gradients]
        if others or entry.recording is not None:
            label = [*others, *changes, *snapshot.gradients, "something"][0]
            self._set_back(entry, _keeps_changing(f"finds `{label}` changed"))

    def _count_setback(self, entry: _Entry, refusal: Refusal) -> None:
        has_paid = entry.recording is not None and entry.recording.replays >= _REPLAYS_THAT_PAY
        entry.setbacks = 0 if has_paid else entry.setbacks + 1
        self.why_not = f"{self._place(refusal)}it {refusal}"
        if entry.setbacks >= _MOST_SETBACKS + (refusal is _UNMOVABLE) * MOST_KEYS:
            entry.pause.begin(self.why_not)
            entry.setbacks = 0
            entry.forget()

    def _set_back(self, entry: _Entry, refusal: Refusal) -> None:
        self._count_setback(entry, refusal)
        entry.forget()

    def _place(self, refusal: Refusal) -> str:
        function: Any = self._function
        code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
        line = refusal.line or (code and f"{code.co_filename}:{code.co_firstlineno}")
        return f"at {line}, " if line else ""

    def _watch(self, entry: _Entry, arguments: Arguments, args: Any, kwargs: Any) -> _Result:
        started = default_runtime._started
        if not started.info.is_gpu:
            self._always_runs = "the CPU device has no driver to watch"
            return self._run(self._always_runs, args, kwargs)
        with contextlib.ExitStack() as stack:
            if _core.is_inside_a_task() or _replay_settings.is_capturing() or not _watching.acquire(blocking=False):
                return self._run("it is inside a task or a capture, or another call is being watched", args, kwargs)
            stack.callback(_watching.release)
            try:
                entry.snapshot = entry.snapshot and entry.snapshot.with_present_gradients()
            except Refusal:
                entry.forget()
            if gc.isenabled():
                stack.callback(gc.enable)
                gc.disable()  # what finalisers ask of the driver is no part of the function
            try:
                watched = Watched(started, arguments)
            except Error as error:
                stack.close()
                self._set_back(
                    entry, Refusal(error if isinstance(error, StateError) else f"cannot be watched: {error}")
                )
                return self._run(self.why_not, args, kwargs)
            earlier, before, recording = entry.watched, entry.snapshot, entry.recording
            entry.forget()
            result: Any = watched.run(functools.partial(self._function, *args, **kwargs), before)

        self.why_not = _WARMING_UP
        try:
            after = Arguments(args, kwargs)
            if watched.refusal is not None:
                raise watched.refusal
            if (after.key, after.starts) != (arguments.key, arguments.starts):
                raise Refusal("changes a list, a dict or an array's shape among its arguments. Do that outside it")
            roots = [(self._name, self._function), *((type(each).__name__, each) for each in arguments.objects)]
            snapshot = Snapshot(roots, watched.ran)
            snapshot.check_attributes_of(arguments.arrays)
            if earlier is not None and before is not None:
                replaced = Gradients(before, watched, snapshot.hold)
                if not before.covers(watched.ran):
                    raise Refusal("runs other Python from call to call. Decorate only the part that stays the same")
                known = recording.comparison if recording else None
                comparison = _core.compare_sightings(earlier.sighting, watched.sighting, known)
                if comparison.why_not:
                    raise Refusal(comparison.why_not)
                entry.recording = Recording(started, watched, comparison, snapshot, replaced, arguments, result)
                result = entry.recording.watched_result(arguments)
            earlier = before = recording = None
            snapshot.seal()
            entry.watched, entry.snapshot = watched, snapshot
        except (Refusal, ArgumentError) as error:
            error.__traceback__ = None  # or a cycle would keep the call's memory until the next collection
            self._set_back(entry, error if isinstance(error, Refusal) else Refusal(str(error)))
        except DeviceFault:
            raise
        except Exception as error:  # from the program's own objects, perhaps. The call has run, and keeps its result
            self._set_back(entry, Refusal(f"could not be examined, because of {error!r}"))
        return result  # type: ignore[no-any-return]


def _keeps_changing(what: str) -> Refusal:
    return Refusal(
        f"{what} too often to gain from being watched again. Keep it in an array on the GPU, or change it rarely"
    )


_UNMOVABLE = Refusal("has work that depends on where its arguments lie. Copy them into the same arrays for each call")
_ALWAYS_NEW = (
    f"gets other numbers, objects or shapes at each call, and only {MOST_KEYS} sets of them are kept. "
    "Pass a number that changes as an array on the GPU"
)


def _is_switched_off() -> bool:
    setting = os.environ.get("ABREAST_REPLAY", "")
    if setting not in ("", "on", "off"):
        raise ArgumentError(f'ABREAST_REPLAY is {setting!r}. Use "on" or "off".')
    return setting == "off"


@overload
def replay(fn: Callable[_Given, _Result], strict: bool = False) -> Replayed[_Given, _Result]: ...
@overload
def replay(*, strict: bool = False) -> Callable[[Callable[_Given, _Result]], Replayed[_Given, _Result]]: ...
def replay(fn: Any = None, strict: bool = False) -> Any:
    """Decorates a function or a method whose GPU work repeats. After its first calls, that work runs without Python.

    So its prints and other effects on the host happen only in calls that really run. Where a replay could give other
    results, the function runs, and a warning says why. With `strict`, that raises StateError instead.
    """
    if fn is None:
        return functools.partial(replay, strict=strict)
    if not callable(fn) or inspect.isgeneratorfunction(fn) or inspect.iscoroutinefunction(fn):
        raise ArgumentError(f"replay was given {fn!r}. Give it a plain function or a method.")
    return Replayed(fn, strict)
