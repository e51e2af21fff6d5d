"""Awaiting a task. Imported at the first await, since asyncio is slow to import."""

import asyncio
import contextlib
from typing import Any

from . import _core
from ._tasks import submitted

_SECONDS_BETWEEN_TURNS = 0.02


class _Turns:
    """A queue that runs on its caller gets its turn only when that thread asks. One timer asks for a whole loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.waiting = 0
        self.timer = loop.call_later(_SECONDS_BETWEEN_TURNS, self.give)

    def give(self) -> None:
        self.timer = self.loop.call_later(_SECONDS_BETWEEN_TURNS, self.give)
        _core.run_caller_tasks()


_turns: dict[asyncio.AbstractEventLoop, _Turns] = {}


def _finish(future: "asyncio.Future[None]") -> None:
    if not future.cancelled():
        future.set_result(None)


async def _until_done(task: _core.Task) -> None:
    loop = asyncio.get_running_loop()
    finished: asyncio.Future[None] = loop.create_future()

    def notify() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_finish, finished)

    _core.when_done(task, notify)
    turns = _turns.get(loop) or _turns.setdefault(loop, _Turns(loop))
    turns.waiting += 1
    try:
        await finished
    finally:
        turns.waiting -= 1
        if not turns.waiting:
            _turns.pop(loop).timer.cancel()


async def awaited(task: _core.Task) -> Any:
    running = submitted(task)
    if not running.done:
        await _until_done(running)
    return task.result()
