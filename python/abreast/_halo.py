"""Halo exchange over MPI."""

import functools
import math
import numbers
import operator
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _mpi, _readers
from ._errors import ArgumentError, Error
from ._runtime import Runtime, default_runtime

Lists = Mapping[int, npt.ArrayLike]
Box = tuple[slice, ...]
_Pattern = tuple[object, object, _core.Grid | None]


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


def _as_integers(name: str, given: Any) -> list[int]:
    values = np.atleast_1d(given)
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iub"):
        raise TypeError(f"{name} is {given!r}. Give an integer for each axis.")
    return [int(each) for each in values.astype(np.int64)]


def _warn_of_a_shared_gpu(started: _core.Started) -> None:
    took_the_first = "pycuda.autoinit" in sys.modules or "pycuda.autoprimaryctx" in sys.modules
    if took_the_first and "CUDA_DEVICE" not in os.environ and started.ordinal == 0 != _core.local_gpu():
        warnings.warn(
            f"PyCUDA has put this rank on GPU 0, where its own is GPU {_core.local_gpu()}. Before PyCUDA starts, "
            'write os.environ["CUDA_DEVICE"] = str(ab.local_gpu()).',
            RuntimeWarning,
            stacklevel=4,
        )


def _slices(box: _core.GridBox) -> Box:
    return tuple(map(slice, box.first, box.last))


class Halo:
    """Exchanges the values of nodes that ranks share, ahead of other work.

    An array has a row for each node, and a Param may stand for one. Every rank of the communicator makes the same
    calls in the same order. An exchange that is wrong, fails or is skipped on one rank prints the cause and ends the
    job; with only one rank it raises, as any task does.

    Making one waits for the other ranks. If any has bad lists, or two disagree, all raise ArgumentError.

    Args:
        comm: An mpi4py communicator.
        send: For each neighbour's rank, the nodes that it has as ghosts, in the order of its `receive` list.
        receive: For each neighbour's rank, the ghosts here that it owns.
        timeout: An exchange that waits this many seconds for other ranks ends the job.
        runtime: Else the default one, which under a launcher is on this rank's own GPU.
        transport: "nccl", "cuda-aware-mpi" or "staged". "best" is the one that ABREAST_HALO_TRANSPORT names, else the
            first of those that every rank has.
    """

    def __init__(
        self,
        comm: Any,
        send: Lists,
        receive: Lists,
        *,
        timeout: float = 600,
        runtime: Runtime | None = None,
        transport: str = "best",
    ) -> None:
        def pattern() -> _Pattern:
            return _as_indices("send", send), _as_indices("receive", receive), None

        self._agree(comm, pattern, timeout, runtime or default_runtime, transport)

    @staticmethod
    def grid(
        comm: Any,
        shape: int | Sequence[int],
        *,
        ghosts: int | Sequence[int] = 1,
        periodic: bool | Sequence[bool] = False,
        corners: bool = True,
        ranks: Sequence[int] | None = None,
        timeout: float = 600,
        runtime: Runtime | None = None,
        transport: str = "best",
    ) -> "GridHalo":
        """Shares a structured grid out among the ranks, which all give the same arguments.

        Args:
            shape: The cells of the whole grid along one to three axes, without ghosts.
            ghosts: The layers of them on each side of a rank's cells, for all axes or for each.
            periodic: Whether the grid wraps round, along all axes or each. Ghosts beyond another edge are left alone.
            corners: Whether cells that are ghosts along several axes are filled too.
            ranks: How many lie along each axis. By default, so that the fewest cells are sent.
        """

        def pattern() -> _Pattern:
            sizes, layers = _as_integers("shape", shape), _as_integers("ghosts", ghosts)
            wraps = [bool(each) for each in _as_integers("periodic", periodic)]
            return (
                {},
                {},
                _core.Grid(sizes, layers, wraps, bool(corners), _as_integers("ranks", () if ranks is None else ranks)),
            )

        halo = GridHalo.__new__(GridHalo)
        halo._agree(comm, pattern, timeout, runtime or default_runtime, transport)
        return halo

    @property
    def transport(self) -> str:
        """The one that the ranks agreed on: "nccl", "cuda-aware-mpi" or "staged"."""
        return self._exchange.transport

    @property
    def why_not_faster(self) -> str:
        """Why each faster transport was passed over. It is empty if none was, or if this one was asked for."""
        return self._exchange.why_not_faster

    def update(self, x: object, *more: object) -> _core.Task:
        """Gives each ghost its owner's row, in one message for all the arrays. Other tasks run meanwhile."""
        return self._submit("update", (x, *more), self._exchange.update)

    def accumulate(self, x: object, *more: object) -> _core.Task:
        """Adds each ghost's row to its owner's, in the order of the ranks. The ghosts keep theirs."""
        return self._submit("accumulate", (x, *more), self._exchange.accumulate)

    def sum(self, x: object) -> _core.Task:
        """Replaces each element with its sum over the ranks."""
        return self._submit("sum", (x,), lambda fields: self._exchange.sum(fields[0][0]))

    def _agree(
        self, comm: Any, pattern: Callable[[], _Pattern], timeout: float, runtime: Runtime, transport: str
    ) -> None:
        self._channel, self._started = _mpi.channel_for(comm, runtime), runtime._started
        try:
            given, seconds, problem = pattern(), float(timeout), ""
        except (TypeError, ValueError) as error:
            given, seconds, problem = ({}, {}, None), 600, str(error)  # for every rank to raise
        name = "best" if transport is None else str(transport)
        self._exchange = _core.Exchange(self._channel, self._started, *given, seconds, name, problem)
        self._grid_shape = tuple(self._exchange.part.shape)
        _warn_of_a_shared_gpu(self._started)

    def _field(self, verb: str, position: int, x: object) -> tuple[object, int]:
        """Gives the array or the Param, and its values for each node."""
        now = x.value if isinstance(x, _core.Param) else x
        array = now if isinstance(now, _core.Array) else _core.borrow(self._started, now, verb, position)
        if array is None:
            raise ArgumentError(f"{verb}: a {type(now).__name__} is not on a device. Use ab.array or ab.pinned.")
        if verb != "sum" and array.shape[: len(self._grid_shape)] != self._grid_shape:
            raise ArgumentError(
                f"{verb}: the array's shape is {array.shape}, but this rank's part of the grid is {self._grid_shape} "
                "with its ghosts. Begin the shape with halo.shape."
            )
        return x if isinstance(x, _core.Param) else array, math.prod(array.shape[len(self._grid_shape) or 1 :])

    def _submit(
        self, verb: str, arrays: Sequence[object], submit: Callable[[list[tuple[object, int]]], _core.Task]
    ) -> _core.Task:
        try:
            return submit([self._field(verb, position, x) for position, x in enumerate(arrays)])
        except Error as error:
            self._channel.end_job(str(error))  # other ranks would wait for it
            raise


class GridHalo(Halo):
    """What `Halo.grid` gives. An array's shape begins with `shape`, and any further axes hold a cell's own values.

    Each box is a tuple of slices, which indexes an array and suits `ab.part`.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """The cells of this rank's arrays, with their ghosts."""
        return self._grid_shape

    @property
    def ranks(self) -> tuple[int, ...]:
        """How many lie along each axis."""
        return tuple(self._exchange.part.ranks)

    @property
    def coordinates(self) -> tuple[int, ...]:
        """This rank's place among them."""
        return tuple(self._exchange.part.coordinates)

    @functools.cached_property
    def owned(self) -> Box:
        """The cells that are not ghosts."""
        return _slices(self._exchange.part.owned)

    @functools.cached_property
    def place(self) -> Box:
        """Where the owned cells lie in the whole grid."""
        return _slices(self._exchange.part.place)

    @functools.cached_property
    def interior(self) -> Box:
        """The owned cells whose stencil, as wide as the ghosts, reaches only owned ones. It may be empty."""
        return _slices(self._exchange.part.interior)

    @functools.cached_property
    def edges(self) -> tuple[Box, ...]:
        """The other owned cells, each once. None is empty."""
        return tuple(map(_slices, self._exchange.part.edges))
