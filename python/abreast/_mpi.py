"""MPI's calls for halos, through mpi4py. The package links no MPI."""

import atexit
import contextlib
import ctypes
import functools
import sys
import threading
from typing import Any

from . import _core
from ._errors import ArgumentError, StateError
from ._runtime import Runtime


class _Transport:
    """The parts of Transport, in abreast/detail/exchange.hpp, that may take the GIL."""

    def __init__(self, mpi: Any, comm: Any) -> None:
        self.mpi, self.comm = mpi, comm
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self.allows_any_thread = mpi.Query_thread() == mpi.THREAD_MULTIPLE
        self.handle_bytes = mpi._sizeof(mpi.Comm)
        self.request = mpi.REQUEST_NULL

    def value_of(self, name: str) -> int | None:
        """A function's address or a handle, for the bindings' own calls."""
        if name.startswith("MPI_"):
            return ctypes.cast(ctypes.CDLL(self.mpi.__file__)[name], ctypes.c_void_p).value
        value = self.comm if name == "comm" else getattr(self.mpi, name)
        return ctypes.c_size_t(int(value) if name == "IN_PLACE" else self.mpi._handleof(value)).value

    def start_opening(self) -> None:
        self.comm, self.request = self.comm.Idup()

    def start_all_to_all(self, memory: memoryview) -> None:
        self.request = self.comm.Ialltoall(self.mpi.IN_PLACE, [memory, self.mpi.INT64_T])

    def test(self) -> bool:
        return bool(self.request.Test())

    def notify(self, peer: int, notice: memoryview) -> None:
        self.comm.Isend(notice, peer, 0).Free()

    def take_notice(self, notice: memoryview) -> int | None:
        status = self.mpi.Status()
        if not self.comm.Iprobe(self.mpi.ANY_SOURCE, 0, status):
            return None
        self.comm.Recv(notice, status.source, 0)
        return int(status.source)

    def abort(self) -> None:
        _abort(self.mpi)


def _abort(mpi: Any) -> None:
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    mpi.COMM_WORLD.Abort(1)


_channels: list[tuple[Any, _core.Channel]] = []  # each with its group
_lock = threading.Lock()


def _close_all(*_: object) -> None:
    for _, channel in _channels:
        channel.close()


def _at_exit(mpi: Any) -> None:
    if mpi.Is_finalized():
        return
    # The other ranks may be in a call of their own to MPI, where no notice reaches them.
    error = getattr(sys, "last_value", None)
    if error is not None and not hasattr(sys, "ps1") and mpi.COMM_WORLD.size > 1:
        cause = f"It raised {type(error).__name__}: {error}"
        print(f"abreast: rank {mpi.COMM_WORLD.rank} is ending the job. {cause}", file=sys.stderr, flush=True)
        _abort(mpi)
    _close_all()


@functools.cache
def _watch_for_the_end(mpi: Any) -> None:
    """MPI.Finalize first deletes COMM_SELF's attributes, but at exit that comes too late."""
    mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=_close_all), None)
    atexit.register(_at_exit, mpi)


def _checked_mpi(comm: Any) -> Any:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise ArgumentError(
            f"Halo: {comm!r} is not a communicator that this rank is in. Give one of mpi4py's, such as MPI.COMM_WORLD."
        )
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise StateError("Halo: MPI is not running. Make it between MPI.Init_thread and MPI.Finalize.")
    if mpi.Query_thread() < mpi.THREAD_SERIALIZED and not mpi.Is_thread_main():
        raise StateError(
            "Halo: MPI allows calls only from the thread that started it. Make the halo there, or ask for "
            "THREAD_MULTIPLE."
        )
    return mpi


def channel_for(comm: Any, runtime: Runtime) -> _core.Channel:
    """It lasts until MPI ends."""
    mpi = _checked_mpi(comm)
    with _lock:
        _watch_for_the_end(mpi)  # first, since the runtime may fail to start
        group = comm.Get_group()
        for known, channel in _channels:
            if mpi.Group.Compare(group, known) == mpi.IDENT:
                group.Free()
                return channel
        _channels.append((group, _core.Channel(_Transport(mpi, comm), runtime._started)))
        return _channels[-1][1]
