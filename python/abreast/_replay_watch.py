"""Runs one call of a function as usual, and notes its GPU work, the Python that ran, and what it drew at random."""

import contextlib
import functools
import random
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _core, _replay_arrays, _replay_code, _replay_state, _streams
from ._replay_arrays import Bounds, Refusal
from ._replay_settings import check_torch, started_cupy, started_torch
from ._replay_values import Arguments

# Of the GPU's memory, for one recording's temporaries. Kernels on more gain nothing from a replay.
_MOST_MEMORY = 1 / 16


class _Trace:
    def __init__(self, watch: _core.Watch, before: _replay_state.Snapshot | None) -> None:
        self.ran: dict[types.CodeType, dict[str, Any]] = {}
        self.why_not = self.culprit = self._line = ""
        self.ran_backward = False
        self.gradients_gone_at: int | None = None
        self._watch, self._before = watch, before

    def run(self, call: Callable[[], object]) -> object:
        outer = sys.gettrace()
        try:
            sys.settrace(self._enter)
            return call()
        finally:
            sys.settrace(outer)

    def _enter(self, frame: types.FrameType, event: str, argument: object) -> Any:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        is_new = code not in self.ran
        self.ran[code] = frame.f_globals
        if not _replay_code.is_library(module):
            return self._step
        is_direct = frame.f_back is not None and frame.f_back.f_trace is not None
        if is_new or is_direct:
            self.ran_backward |= str(module).startswith("torch") and code.co_name in ("backward", "grad")
            why_not = _replay_code.why_not_skipped(module, code.co_name, is_called_by_the_program=is_direct)
            if why_not and not self.culprit:
                self.why_not, self.culprit = why_not, self._line
        return None

    def _step(self, frame: types.FrameType, event: str, argument: object) -> Any:
        if not self.culprit and self._watch.is_refused:
            self.culprit = self._line
        if self.gradients_gone_at is None and self._before is not None and self._before.gradients_are_gone():
            self.gradients_gone_at = self._watch.operations
        caller = frame.f_back
        if event == "return" and caller is not None and caller.f_trace is not None:
            frame = caller
        self._line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        return self._step


class _Pools:
    """Gives CuPy and PyTorch memory that nothing else gets while this lives."""

    def __init__(self) -> None:
        self.kept: list[Bounds] = []
        self._owners: list[object] = []

    @contextlib.contextmanager
    def in_use(self, ordinal: int) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if (cupy := started_cupy()) is not None:
                pool = cupy.cuda.MemoryPool(functools.partial(_cupy_block, self.kept, self._owners))
                stack.enter_context(cupy.cuda.using_allocator(pool.malloc))
                stack.callback(self._keep_fft_plans)
            if (torch := started_torch()) is not None:
                handle = torch.cuda.graph_pool_handle()
                torch._C._cuda_beginAllocateToPool(ordinal, handle)
                weakref.finalize(self, torch._C._cuda_releasePool, ordinal, handle).atexit = False
                stack.callback(self._note_segments, torch, handle)
                stack.callback(_streams.leave_torch_pool, torch, ordinal, handle)
            yield

    def _note_segments(self, torch: Any, handle: tuple[int, int]) -> None:
        own = (each for each in torch.cuda.memory_snapshot() if tuple(each["segment_pool_id"]) == tuple(handle))
        self.kept += [(each["address"], each["address"] + each["total_size"]) for each in own]

    def _keep_fft_plans(self) -> None:
        """A plan that left the cache would free tables and memory that its kernels use."""
        if (config := sys.modules.get("cupy.fft._cache")) is not None:
            self._owners += [node.plan for _, node in config.get_plan_cache()]


def _make_room() -> None:
    """A pool of ours cannot use what the libraries' own hold idle, which may be just what the call needs."""
    if (cupy := started_cupy()) is not None:
        pool = cupy.get_default_memory_pool()
        if pool.free_bytes() > cupy.cuda.runtime.memGetInfo()[0] // 2:
            pool.free_all_blocks()
    if (torch := started_torch()) is not None:
        cuda = torch.cuda
        if cuda.memory_reserved() - cuda.memory_allocated() > cuda.mem_get_info()[0] // 2:
            cuda.empty_cache()


def _cupy_block(kept: list[Bounds], owners: list[object], size: int) -> object:
    cuda = sys.modules["cupy"].cuda
    memory = cuda.Memory(size)
    kept.append((memory.ptr, memory.ptr + size))
    owners.append(memory)
    return cuda.MemoryPointer(memory, 0)


def _host_generators_states() -> list[object]:
    """Compiled code may draw from these, unseen."""
    _, words, *place = np.random.get_state()
    torch = started_torch()
    return [random.getstate(), np.asarray(words).tobytes(), place, torch and torch.get_rng_state().tolist()]


class Watched:
    """One call that really ran. `refusal` says why it cannot be run again."""

    def __init__(self, started: _core.Started, arguments: Arguments) -> None:
        """Raises abreast.Error, and nothing has run, where the driver cannot be watched."""
        check_torch()
        _make_room()
        self.pools = _Pools()
        self.generator: Any = None  # if it drew from it
        self.draws = 0
        self.refusal: Refusal | None = None
        self._started = started
        self._inputs: list[tuple[int, int, int | None]] = [
            (*_replay_arrays.bounds_of(array), None) for array in arguments.arrays
        ]
        # An input's start may not be its first element, which is what a call gives.
        self.leads = [start - begin for start, (begin, _, _) in zip(arguments.starts, self._inputs, strict=True)]
        self._watch = _core.start_watch(started)

    def run(self, call: Callable[[], object], snapshot: _replay_state.Snapshot | None) -> object:
        started, torch, trace = self._started, started_torch(), _Trace(self._watch, snapshot)
        try:
            generator = torch.cuda.default_generators[started.ordinal] if torch else None
            first, host_states = generator.get_offset() if generator else 0, _host_generators_states()
            with self.pools.in_use(started.ordinal):
                result = trace.run(call)
            if generator and (offset := generator.get_offset()) != first:
                self.generator, self.draws = generator, offset - first
                self._inputs.append((first, offset, generator.initial_seed()))
        finally:
            self.sighting = self._watch.finish(self._inputs)

        self.ran, self.ran_backward = trace.ran, trace.ran_backward
        gone_at = trace.gradients_gone_at
        # Later ones may have their addresses too, left over in the unused parts of structures.
        self.operations_with_old_gradients = self.sighting.operations if gone_at is None else gone_at
        most_bytes = _MOST_MEMORY * started.info.memory_bytes
        why_not = trace.why_not or self.sighting.why_not
        if not why_not and host_states != _host_generators_states():
            why_not = _replay_code.DRAWS_ON_THE_HOST
        elif not why_not and sum(end - begin for begin, end in set(self.sighting.blocks)) > most_bytes:
            why_not = f"needs over {most_bytes / 2**20:.0f} MiB for its temporaries. Work in place, with out= and +="
        elif not why_not and self.sighting.operations == 0:
            why_not = "queues no work on the GPU. Remove the decorator"
        elif not why_not and torch is not started_torch():
            why_not = "starts PyTorch's use of the GPU. Do that before the function"
        if why_not:
            self.refusal = Refusal(why_not)
            self.refusal.line = trace.culprit
        return result
