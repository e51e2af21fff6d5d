"""Tasks that call a Python function, and awaiting."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _core, _readers, _streams
from ._errors import ArgumentError, StateError, TaskError

# A queue that runs on its caller gets its turn only when that thread asks.
_SECONDS_BETWEEN_POLLS = 0.05


class Function:
    """A task's function, and what its latest call gave."""

    def __init__(self, function: Callable[..., object], name: str | None) -> None:
        if not callable(function):
            raise ArgumentError(
                f"A task needs a function, not a {type(function).__name__}. Pass lambda: f(x), not f(x)."
            )
        self.function: Callable[..., object] | None = function
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.value: object = None
        self.error: BaseException | None = None
        self.latest_run: _core.Task | None = None
        self.in_plan = _core.recording_plan() is not None

    def call(self, *arguments: object) -> None:
        assert self.function is not None
        try:
            self.value, self.error = self.function(*arguments), None
        except BaseException as error:
            self.value, self.error = None, error
            # As add_note does from 3.11 on. A frozen dataclass takes no notes.
            with contextlib.suppress(AttributeError):
                error.__notes__ = [*getattr(error, "__notes__", ()), f'in the abreast task "{self.name}"']
            raise


class HostFunction(Function):
    def __call__(self) -> None:
        try:
            self.call()
        finally:
            if not self.in_plan:
                self.function = None


class Callback(Function):
    def __call__(self, handle: int, ordinal: int, capturing: bool) -> None:
        with contextlib.ExitStack() as stack:
            stream = _streams.lent_stream(handle)
            if ordinal >= 0:
                stack.enter_context(_streams.made_current(handle, ordinal))
            if capturing:
                self.pools = _streams.PrivatePools()
                stack.enter_context(self.pools.in_use(ordinal))
            self.call(stream)

    def prepare_capture(self, ordinal: int) -> None:
        if ordinal >= 0:
            _streams.prepare_capture(ordinal)

    def returned_arrays(self) -> list[object]:
        return list(_arrays_in(self.value, set()))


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
    """A task with a function."""

    def __init__(self, task: _core.Task, function: Function) -> None:
        super().__init__(task)
        self._function = function
        if function.in_plan:
            _core.recording_plan()._functions.append(function)

    def result(self) -> Any:
        """Waits, and gives what the function returned, or raises what it raised; in a plan, on the latest run."""
        function = self._function
        if not function.in_plan:
            run: _core.Task = self
        elif function.latest_run is None or _core.recording_plan() is not None:
            raise StateError(f'"{function.name}" is only recorded, and recording runs nothing. Call plan.run() first.')
        else:
            run = function.latest_run
        try:
            _core.Task.result(run)
        except TaskError:
            if function.error is None:
                raise
        if function.error is not None:
            raise function.error
        return function.value


async def awaited(task: _core.Task) -> Any:
    import asyncio  # slow to import, and imported already wherever this runs

    if not task.done:
        loop = asyncio.get_running_loop()
        finished = loop.create_future()

        def notify() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(finished.set_result, None)

        _core.when_done(task, notify)
        while not task.done:
            await asyncio.wait([finished], timeout=_SECONDS_BETWEEN_POLLS)
    return task.result()
