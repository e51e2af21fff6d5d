"""Scopes, plans and waits."""

from collections.abc import Iterable, Iterator
from typing import Any

from . import _core, _readers
from ._blocks import Block, block
from ._errors import ArgumentError, StateError
from ._tasks import Function, submitted


def concurrent() -> Block[None]:
    """Holds launches and copies back, to reorder and batch them.

    They start when the outermost scope ends, when the window is full, and when anything needs them. A scope belongs
    to its thread or coroutine. Inside it, other libraries may touch an array that it has used only through `ab.task`.
    Its first runs are watched for a breach of that rule.
    """
    return block(_core.open_hold)


def urgent() -> Block[None]:
    """What the block submits or records goes first.

    It is not held, has the highest priority, and runs on the reserved SMs if there are any. Priority cannot evict
    blocks that are running: `reserve` keeps SMs free.
    """
    return block(_core.open_urgent)


class _Runs(_core.Task):
    def __init__(self, last: _core.Task, count: int) -> None:
        super().__init__(last)
        self._count = count

    def result(self) -> int:
        super().result()
        return self._count


def _count(times: int | None) -> int:
    if times is not None and not (hasattr(times, "__index__") and 0 <= times < 2**63):
        raise ArgumentError(f"times is {times!r}. Give an integer, 0 or more.")
    return 1 if times is None else int(times)


def _flag(until: object) -> _core.Array | None:
    if until is None or isinstance(until, _core.Array):
        return until
    if not _readers.is_on_device(until):
        raise ArgumentError(f"until is a {type(until).__name__}. Give an array of one element on the device.")
    return _core.borrow(None, until, "until", 0)


class Plan:
    """Work that was scheduled once, by `record`, to be run many times as CUDA graphs.

    It keeps its arrays alive, and any thread may run it. Printing it shows lanes, batches, and the argument behind
    each wait, and what tuning tried.
    """

    def __init__(self) -> None:
        # The bindings set the recording and the reason when the block ends.
        self._recorded: _core.Recorded | None = None
        self._functions: list[Function] = []
        self._why_unusable: str | None = "This plan is still being recorded. Run it after its with block."

    def run(self, times: int | None = None, until: object = None) -> _core.Task:
        """Submits all the work, with each Param's present value: once, or `times` times.

        With `until`, an array of one element, it stops after the first run that leaves that true, and blocks until
        then. With either, the task's result is the number of runs.
        """
        if self._why_unusable is not None:
            raise StateError(self._why_unusable)
        if times is not None or until is not None:
            task: _core.Task = _Runs(*_core.repeat_plan(self._recorded, self._functions, _count(times), _flag(until)))
        elif self._recorded is not None:
            task = self._recorded.run(self._functions)
        else:
            return _core.Task()
        if self._functions and (outer := _core.recording_plan()) is not None:
            outer._functions += self._functions
        else:
            for function in self._functions:
                function.outcome.latest_run = task
                function.raise_interruption(task)
        return task

    def __repr__(self) -> str:
        if self._why_unusable is not None:
            return "<abreast.Plan, not recorded>"
        return self._recorded.describe().rstrip() if self._recorded is not None else "A plan of 0 tasks"


def record(tune: bool = False) -> Block[Plan]:
    """Makes a plan of what the block submits. None of it runs, so waiting for it raises StateError.

    Other libraries' own calls run at once, and are no part of the plan: a warning says so.

    Arguments are fixed when recorded, except a `param`. With `tune`, the plan's first runs, at most 12, each try a
    schedule and wait for the one before. It keeps the fastest.
    """
    return block(lambda: _core.open_recording(Plan(), bool(tune)))


def param(value: object) -> _core.Param:
    """A number or an array whose `.value` may change between a plan's runs."""
    return _core.Param(value)


def flush() -> None:
    """Starts all that is held, on every runtime."""
    _core.flush_all()


def _waited(items: Iterable[Any]) -> Iterator[_core.Task | _core.Array]:
    for given in items:
        item = given.value if isinstance(given, _core.Param) else given
        if isinstance(item, _core.Task):
            yield submitted(item)
        elif isinstance(item, _core.Array):
            yield item
        elif _readers.is_on_device(item):
            array = _core.borrow(None, item, "wait", 0, any_layout=True)
            assert array is not None
            yield array
        elif _readers.as_host_array(item) is not None:
            continue  # a call that writes one has already blocked
        elif isinstance(item, Iterable) and not isinstance(item, (str, bytes)):
            yield from _waited(item)
        else:
            raise ArgumentError(f"wait takes tasks and arrays, or lists of them, not a {type(item).__name__}.")


def wait(*tasks_or_arrays: object) -> None:
    """Blocks for these, or lists of them; with no argument, for all that this thread has submitted.

    A task's exception is raised once, and only when all of them have finished.
    """
    if not tasks_or_arrays:
        _core.wait_all()
        return
    waited = list(_waited(tasks_or_arrays))
    for item in waited:
        if isinstance(item, _core.Task):
            _core.finish(item)
        else:
            _core.finish_array(item)
    for item in waited:
        if isinstance(item, _core.Task):
            item.wait()
        else:
            _core.wait_for_array(item)
