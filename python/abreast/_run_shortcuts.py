"""What a shortcut, in python/shortcut, asks of the library whose launches it takes over."""

import collections
import contextlib
import struct
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SHAPE = struct.Struct("7IP")  # the grid, the block, the shared bytes and the stream
DESCRIBED = "a"  # the code for an argument that has Facts. A number's is that of the struct module
CONVERTED = " "  # the own code of a type whose value cannot be read in place

NUMPY_CODES: dict[type, str] = {np.dtype(code).type: code for code in "bBhHiIlLqQfd"}

# By a context and the arguments' types: a kernel's handle, its codes and its launches so far, or else how many
# calls have not taught them.
Launches = dict[bytes, list[int | bytes] | int]


class Facts(NamedTuple):
    """Of an array, a stream or a kernel. They are kept while it lives."""

    kind: int = 0  # arrays of one kind take the same build of a kernel
    data: bytes = b""  # an array's parameters, a stream's handle, or the SHAPE of a configured kernel
    guards: tuple[str, ...] = ()  # the attributes that they depend on
    launches: Launches | None = None  # of a kernel
    must_be_empty: list[object] | None = None


class Background:
    """Does one job at a time on a thread of its own, until the program ends. Only a daemon's is cut short then."""

    def __init__(self, is_daemon: bool) -> None:
        self._is_daemon = is_daemon
        self._jobs: collections.deque[Callable[[], None]] = collections.deque()
        self._turn = threading.Lock()

    def add(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)
        with contextlib.suppress(RuntimeError):  # Python is exiting
            threading.Thread(target=self._work, name="abreast_ptx", daemon=self._is_daemon).start()

    def _work(self) -> None:
        while self._jobs and threading.main_thread().is_alive() and self._turn.acquire(blocking=False):
            try:
                if self._jobs:
                    self._jobs.popleft()()
            finally:
                self._turn.release()
