"""Tasks that call a Python function."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _core, _readers, _streams
from ._errors import ArgumentError, StateError, TaskError


class Outcome:
    """What a function's latest call gave. A Future holds this alone, and so does not keep the function's closure."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.value: object = None
        self.error: BaseException | None = None
        self.in_plan = _core.recording_plan() is not None
        self.latest_run: _core.Task | None = None


class Function:
    """A host task's function."""

    def __init__(self, function: Callable[..., object], name: str | None) -> None:
        if not callable(function):
            kind = type(function).__name__
            raise ArgumentError(f"A task needs a function, not a {kind}. Pass lambda: f(x), not f(x).")
        self.function = function
        self.outcome = Outcome(name or str(getattr(function, "__name__", type(function).__name__)))
        self.was_interrupted = False

    def __call__(self, *arguments: Any) -> None:
        outcome = self.outcome
        try:
            outcome.value, outcome.error = self.call(*arguments), None
        except BaseException as error:
            outcome.value, outcome.error = None, error
            self.was_interrupted = not isinstance(error, Exception)
            # As add_note does from 3.11 on. A frozen dataclass takes no notes.
            with contextlib.suppress(AttributeError):
                error.__notes__ = [*getattr(error, "__notes__", ()), f'in the abreast task "{outcome.name}"']
            raise

    def call(self, *arguments: Any) -> object:
        return self.function()

    def raise_interruption(self, task: _core.Task) -> None:
        """Ctrl-C or sys.exit in the function must not be put off until some later wait."""
        if self.was_interrupted:
            self.was_interrupted = False
            task.wait()


class Callback(Function):
    """The function of `ab.task`."""

    returned_arrays: tuple[object, ...] = ()

    def call(self, *arguments: Any) -> object:
        handle, ordinal, capturing, covers_default_streams = arguments
        self.returned_arrays = ()
        with contextlib.ExitStack() as stack:
            if ordinal >= 0:
                stack.enter_context(_streams.made_current(handle, ordinal))
            if covers_default_streams:
                stack.enter_context(_streams.beside_warp(handle, ordinal))
            if capturing:
                self.pools = _streams.PrivatePools()
                stack.enter_context(self.pools.in_use(ordinal))
            value = self.function(_streams.lent_stream(handle))
        # Reading JAX's arrays makes the default stream wait for them, and so makes their work part of the task.
        self.returned_arrays = tuple(_arrays_in(value, set()))
        return value

    def prepare_capture(self, ordinal: int) -> None:
        if ordinal >= 0:
            _streams.prepare_capture(ordinal)


def _arrays_in(value: object, seen: set[int]) -> Iterator[object]:
    if value is None or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, (tuple, list, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays_in(item, seen)
    elif not isinstance(value, (int, float, str)) and _readers.is_on_device(value):
        yield value


class Future(_core.Task):
    """A task with a function. Recorded in a plan, it stands for the plan's latest run."""

    def __init__(self, task: _core.Task, function: Function) -> None:
        super().__init__(task)
        self._outcome = function.outcome
        if function.outcome.in_plan:
            _core.recording_plan()._functions.append(function)

    @property
    def done(self) -> bool:
        return submitted(self).done

    def wait(self) -> None:
        submitted(self).wait()

    def result(self) -> Any:
        """Waits, and gives what the function returned, or raises what it raised."""
        outcome = self._outcome
        try:
            submitted(self).result()
        except TaskError:
            if outcome.error is None:
                raise
        if outcome.error is not None:
            raise outcome.error
        return outcome.value


def callback(
    device: _core.Started | None,
    fn: Callable[[_streams.Stream], object],
    reads: object,
    writes: object,
    name: str | None,
    whole_gpu: bool,
    capture: bool = False,
    default_stream: bool = True,
) -> Future:
    """Submits `fn` as `Runtime.task` describes."""
    function = Callback(fn, name)
    name = function.outcome.name
    future = Future(_core.callback(device, function, reads, writes, capture, whole_gpu, default_stream, name), function)
    function.raise_interruption(future)
    return future


def submitted(task: _core.Task) -> _core.Task:
    """The runtime's own task behind one."""
    if not isinstance(task, Future) or not task._outcome.in_plan:
        return _core.Task(task)
    if task._outcome.latest_run is None or _core.recording_plan() is not None:
        raise StateError(f'"{task._outcome.name}" is only recorded, and recording runs nothing. Call plan.run() first.')
    return task._outcome.latest_run
