"""A device's runtime."""

import atexit
import functools
import importlib.util
import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy.typing as npt

from . import _arrays, _core, _dtypes, _kernels, _profile, _readers, _tasks
from ._blocks import Block, block
from ._core import Array, Kernel, Task
from ._errors import ArgumentError
from ._streams import Stream

# While Python can still run the tasks in flight.
atexit.register(_core.shut_down)


def _add_nvidia_wheels() -> None:
    spec = importlib.util.find_spec("nvidia")
    for root in (spec.submodule_search_locations or ()) if spec is not None else ():
        _core.add_nvidia_folder(root)


_add_nvidia_wheels()


@dataclass(frozen=True)
class Reservation:
    """What `reserve` got."""

    sms: int
    """Kept for urgent work. It may be more than was asked for, and is 0 where the device cannot split its SMs."""
    other_sms: int
    """Left for ordinary work."""


class Runtime:
    """A device's one runtime: "cuda", "cuda:N" or "cpu". Any thread may use it, with no set-up.

    With no device it is the default: ABREAST_DEVICE, else the first GPU or a launched rank's own, else the CPU device.
    Kernels and arrays remember their runtime.
    """

    def __init__(self, device: str | None = None) -> None:
        if device is not None and not isinstance(device, str):
            raise ArgumentError(f'The device is {device!r}. Use "cuda", "cuda:N" or "cpu".')
        self._chosen = _core.Started(device) if device is not None else None

    @functools.cached_property
    def _started(self) -> _core.Started:
        return self._chosen or _core.Started(None)

    def __repr__(self) -> str:
        return f"abreast.Runtime({self._chosen.info.id!r})" if self._chosen else "abreast.Runtime()"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Runtime) and self._started.ordinal == other._started.ordinal

    def __hash__(self) -> int:
        return self._started.ordinal

    def device_info(self) -> _core.DeviceInfo:
        """The device's attributes."""
        return self._started.info

    def counters(self) -> _core.Counters:
        """The numbers of launches, batches and graph replays so far."""
        return self._started.counters()

    def kernel(
        self, source: object, name: str | None = None, options: Sequence[str] = (), reads: Iterable[int] = ()
    ) -> Kernel:
        """Loads a kernel, to be launched as `kernel[grid, block](*args)`.

        Args:
            source: CUDA C++ or PTX text, a path, or a kernel of Numba, CuPy, PyCUDA, Triton or cuda.core.
            name: Needed where the source has several kernels, or a template: "scale<float>".
            options: NVRTC's, such as "-DN=4" or "--use_fast_math".
            reads: The arguments that are only read though not `const`, counted from 0.
        """
        return _kernels.load(self._started, source, name, _kernels.Options(options, reads))

    def kernels(self, source: object, names: Iterable[str], options: Sequence[str] = ()) -> list[Kernel]:
        """Loads several kernels as one module, which is how template kernels come to share its variables."""
        together = [names] if isinstance(names, str) else list(names)
        return [
            _kernels.load(self._started, source, name, _kernels.Options(options, (), together)) for name in together
        ]

    def empty(self, shape: _arrays.Shape, dtype: npt.DTypeLike = float) -> Array:
        """Device memory that is not initialised."""
        return self._started.allocate(_arrays.as_shape(shape), _dtypes.as_dtype(dtype), pinned=False)

    def zeros(self, shape: _arrays.Shape, dtype: npt.DTypeLike = float) -> Array:
        """Device memory, set to 0."""
        array = self.empty(shape, dtype)
        _core.zero(array)
        return array

    def pinned(self, shape: _arrays.Shape, dtype: npt.DTypeLike = float) -> Array:
        """Page-locked host memory, not initialised. Kernels can use it, and its copies overlap them."""
        return self._started.allocate(_arrays.as_shape(shape), _dtypes.as_dtype(dtype), pinned=True)

    def array(self, values: Any, dtype: npt.DTypeLike | None = None) -> Array:
        """A copy in device memory, of any library's array or of what NumPy can make one from.

        Only values on the host are converted to `dtype`.
        """
        wanted = None if dtype is None else _dtypes.as_dtype(dtype)
        source: Array | npt.NDArray[Any] | None = None
        if isinstance(values, Array):
            source = values if values.device == self._started.info.id else values.numpy()
        elif _readers.is_on_device(values):
            source = _core.borrow(self._started, values, "array", 0)
        if source is None:
            on_host = _readers.as_host_array(values)
            source = _dtypes.converted(values if on_host is None else on_host, wanted)
        array = self.empty(source.shape, (source.dtype if wanted is None else wanted).newbyteorder("="))
        _arrays.copy(array, source)
        return array

    def asarray(self, values: object) -> Array:
        """Another library's device array, not copied. From now on only abreast orders it.

        Before that library touches it again, wait for it or use `task`. Given one of our arrays that was exported,
        this takes it back.
        """
        array = values if isinstance(values, Array) else _core.borrow(self._started, values, "asarray", 0)
        if array is None:
            raise ArgumentError(
                f"asarray does not copy, and a {type(values).__name__} is not on a device. Use ab.array."
            )
        _core.take_over(array)
        return array

    def task(
        self,
        fn: Callable[[Stream], object],
        *,
        reads: object = (),
        writes: object = (),
        capture: bool = False,
        name: str | None = None,
        whole_gpu: bool = False,
        default_stream: bool = True,
    ) -> Task:
        """Calls `fn(stream)` on this thread, to queue any library's GPU work in its turn.

        The stream is current for CuPy and PyTorch meanwhile. The task's `result()` is what `fn` returned.

        Args:
            fn: It must not wait for other tasks, or submit any. Arrays that it returns count as written.
            reads: The arrays that it only reads.
            writes: The arrays that it may read and write.
            capture: In a plan, call `fn` once, now, and replay what it queued.
            name: For errors and printed schedules.
            whole_gpu: Ignore a reservation, as a cooperative launch or a large cluster must.
            default_stream: What `fn` queues on the legacy default stream is part of the task. With False it must
                queue nothing there, and that stream is not held up by the task's inputs.
        """
        return _tasks.callback(self._chosen, fn, reads, writes, name, whole_gpu, capture, default_stream)

    def host_task(
        self,
        fn: Callable[[], object],
        *,
        reads: object = (),
        writes: object = (),
        queue: _core.Queue | None = None,
        name: str | None = None,
    ) -> Task:
        """Runs `fn()` on a worker thread once its data is ready. The task's `result()` is what `fn` returned.

        Args:
            fn: It may use `numpy()` and `copy` on the arrays that it declares. Any other wait raises StateError.
            reads: The arrays that it only reads.
            writes: The arrays that it may read and write.
            queue: From `queue()`. Tasks on one queue run in the order submitted.
            name: For errors and printed schedules.
        """
        if queue is not None and not isinstance(queue, _core.Queue):
            raise ArgumentError(
                f"queue is a {type(queue).__name__}. Make one with ab.queue(), and give it to each task."
            )
        function = _tasks.Function(fn, name)
        name = function.outcome.name
        return _tasks.Future(_core.host_task(self._chosen, function, reads, writes, queue, name), function)

    def queue(self, *, on_caller: bool = False) -> _core.Queue:
        """A queue for host tasks. They run on its own thread, or with `on_caller` on this one, whenever it waits."""
        return self._started.queue(on_caller)

    def reserve(self, sms: int) -> Block[Reservation]:
        """Keeps at least this many SMs for urgent work: every thread's ordinary tasks stay off them meanwhile.

        The first reservation of each size waits for the work in flight. Where the device cannot split its SMs, it
        warns once, and urgent work has only its priority.
        """
        if not isinstance(sms, numbers.Integral) or isinstance(sms, bool) or abs(int(sms)) >> 62:
            raise ArgumentError(f"reserve: {sms!r} is not a number of SMs. Give a small integer.")
        return block(lambda: self._started.reserve(int(sms), Reservation))

    def profile(self) -> Block[_profile.Profile]:
        """Records the block: every thread's tasks here, and on a GPU all other CUDA work in the process.

        Its end waits for this thread's tasks and for the device, and leaves their errors for the next wait.
        """
        return block(lambda: _core.open_profile(self._started, _profile.Profile()))

    def flush(self) -> None:
        """Starts all that is held here."""
        self._started.flush()

    def wait(self) -> None:
        """Blocks for all that this thread has submitted here."""
        self._started.wait()


default_runtime = Runtime()
