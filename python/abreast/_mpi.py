"""MPI's calls for halos, through mpi4py. The package links no MPI."""

import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import _core
from ._errors import ArgumentError, StateError
from ._imports import after_import
from ._runtime import Runtime


class _Communicator:
    """The parts of Communicator, in abreast/detail/exchange.hpp, that may take the GIL."""

    def __init__(self, mpi: Any, comm: Any) -> None:
        self.mpi, self.comm = mpi, comm
        group, world = comm.Get_group(), mpi.COMM_WORLD.Get_group()
        self.rank, self.members = comm.Get_rank(), mpi.Group.Translate_ranks(group, range(group.size), world)
        group.Free()
        world.Free()
        self.allows_any_thread = mpi.Query_thread() == mpi.THREAD_MULTIPLE
        self.handle_bytes = mpi._sizeof(mpi.Comm)
        self.request = mpi.REQUEST_NULL

    def value_of(self, name: str) -> int:
        """A function's address, 0 where there is none, or a constant, for the bindings' own calls."""
        if name.startswith("MPI"):
            return ctypes.cast(getattr(ctypes.CDLL(self.mpi.__file__), name, 0), ctypes.c_void_p).value or 0
        value = self.comm if name == "comm" else getattr(self.mpi, name)
        return ctypes.c_size_t(int(value) if name in ("IN_PLACE", "ANY_SOURCE") else self.mpi._handleof(value)).value

    def start_opening(self) -> None:
        self.comm, self.request = self.comm.Idup()

    def start_all_to_all(self, memory: memoryview) -> None:
        self.request = self.comm.Ialltoall(self.mpi.IN_PLACE, [memory, self.mpi.INT64_T])

    def test(self) -> bool:
        return bool(self.request.Test())

    def set_published(self, name: str, is_published: bool) -> None:
        _succeeds(self.mpi, self.mpi.Publish_name if is_published else self.mpi.Unpublish_name, name, "abreast")

    def is_published(self, name: str) -> bool:
        return _succeeds(self.mpi, self.mpi.Lookup_name, name)

    def abort(self) -> None:
        _abort(self.mpi)


def _succeeds(mpi: Any, call: Callable[..., object], *arguments: str) -> bool:
    """The error of a call that has no communicator goes to one of these two, whose handlers may end the job."""
    with contextlib.ExitStack() as stack, contextlib.suppress(mpi.Exception):
        for comm in mpi.COMM_WORLD, mpi.COMM_SELF:
            handler = comm.Get_errhandler()
            stack.callback(handler.Free)
            stack.callback(comm.Set_errhandler, handler)
            comm.Set_errhandler(mpi.ERRORS_RETURN)
        call(*arguments)
        return True
    return False


def _abort(mpi: Any) -> None:
    with contextlib.suppress(Exception):
        sys.stdout.flush()
    mpi.COMM_WORLD.Abort(1)


_channels: list[tuple[Any, _core.Channel]] = []  # each with its group
_lock = threading.Lock()


def _close_all(*_: object) -> None:
    _core.close_channels([channel for _, channel in _channels])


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


def _say_that_it_ends(mpi: Any) -> None:
    """For ranks that are waiting for this one to make its first halo."""
    is_running = mpi.Is_initialized() and not mpi.Is_finalized() and os.getpid() == _process
    if is_running and mpi.COMM_WORLD.size > 1 and (name := _core.name_of_its_end(mpi.COMM_WORLD.rank)):
        _succeeds(mpi, mpi.Publish_name, name, "abreast")


def _watch_for_an_early_end(mpi: Any) -> None:
    atexit.register(_say_that_it_ends, mpi)
    if mpi.Is_initialized() and not mpi.Is_finalized() and mpi.Is_thread_main():
        mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=lambda *_: _say_that_it_ends(mpi)), None)


_process = os.getpid()
after_import("mpi4py.MPI", _watch_for_an_early_end)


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
        _channels.append((group, _core.Channel(_Communicator(mpi, comm), runtime._started)))
        return _channels[-1][1]
