"""Halo exchange over MPI."""

import math
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _mpi, _readers
from ._errors import ArgumentError, Error
from ._runtime import Runtime, default_runtime

Lists = Mapping[int, npt.ArrayLike]


def _as_indices(name: str, lists: Lists) -> dict[int, npt.NDArray[np.int64]]:
    if not isinstance(lists, Mapping):
        raise TypeError(f"{name} is a {type(lists).__name__}. Give a dict, with each neighbour's rank and its indices.")
    checked: dict[int, npt.NDArray[np.int64]] = {}
    for peer, given in lists.items():
        if not isinstance(peer, numbers.Integral) or abs(int(peer)) >> 31:
            raise TypeError(f"{name} has the key {peer!r}. Give neighbours' ranks.")
        if _readers.is_on_device(given):
            raise TypeError(f"{name}[{peer}] is on a device. Give a list or a NumPy array.")
        indices = np.asarray(given)
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise TypeError(
                f"{name}[{peer}] is {indices.dtype} of shape {indices.shape}. Give a flat list of integers; "
                "for a mask, np.flatnonzero(mask)."
            )
        checked[operator.index(peer)] = np.ascontiguousarray(indices, np.int64)
    return checked


class Halo:
    """Exchanges the values of nodes that ranks share, as urgent tasks.

    An array has a row for each node. Every rank of the communicator makes the same calls in the same order. An
    exchange that is wrong, fails or is skipped on one rank prints the cause and ends the job; with only one rank it
    raises, as any task does.

    Making one waits for the other ranks. If any has bad lists, or two disagree, all raise ArgumentError.

    Args:
        comm: An mpi4py communicator.
        send: For each neighbour's rank, the nodes that it has as ghosts, in the order of its `receive` list.
        receive: For each neighbour's rank, the ghosts here that it owns.
        timeout: An exchange that waits this many seconds for other ranks ends the job.
        runtime: Else the default one, which under a launcher is on this rank's own GPU.
    """

    def __init__(
        self, comm: Any, send: Lists, receive: Lists, *, timeout: float = 600, runtime: Runtime | None = None
    ) -> None:
        self._channel = _mpi.channel_for(comm, runtime or default_runtime)
        self._started = (runtime or default_runtime)._started
        try:
            lists, seconds, problem = (_as_indices("send", send), _as_indices("receive", receive)), float(timeout), ""
        except (TypeError, ValueError) as error:
            lists, seconds, problem = ({}, {}), 600, str(error)  # for every rank to raise
        self._exchange = _core.Exchange(self._channel, self._started, *lists, seconds, problem)

    def update(self, x: object) -> _core.Task:
        """Gives each ghost its owner's row. Tasks that touch no ghost run meanwhile."""
        return self._submit("update", x, lambda array: self._exchange.update(array, math.prod(array.shape[1:])))

    def accumulate(self, x: object) -> _core.Task:
        """Adds each ghost's row to its owner's, in the order of the ranks. The ghosts keep theirs."""
        return self._submit("accumulate", x, lambda array: self._exchange.accumulate(array, math.prod(array.shape[1:])))

    def sum(self, x: object) -> _core.Task:
        """Replaces each element with its sum over the ranks."""
        return self._submit("sum", x, self._exchange.sum)

    def _submit(self, verb: str, x: object, submit: Callable[[_core.Array], _core.Task]) -> _core.Task:
        try:
            if isinstance(x, _core.Param):
                raise ArgumentError(f"{verb}: a Param has no fixed ghosts. To swap two arrays, record two steps.")
            array = x if isinstance(x, _core.Array) else _core.borrow(self._started, x, verb, 0)
            if array is None:
                raise ArgumentError(f"{verb}: a {type(x).__name__} is not on a device. Use ab.array or ab.pinned.")
            return submit(array)
        except Error as error:
            self._channel.end_job(str(error))  # other ranks would wait for it
            raise
