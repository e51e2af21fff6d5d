# Written by `make stubs`.
"""
The runtime's bindings. Only what the abreast package exports is public.
"""

from collections.abc import Callable, Generator, Sequence
import os
import pathlib
from typing import Any, NoReturn, overload



import numpy as np
from numpy.typing import DTypeLike, NDArray

__version__: str

class Opened:
    pass

class Block:
    """A context manager whose two ends run no Python code but `open`."""

    def __init__(self, open: object) -> None: ...

    @property
    def open(self, /) -> Any: ...

    def __enter__(self) -> Any: ...

    def __exit__(self, arg0: object | None, arg1: object | None, arg2: object | None, /) -> None: ...

class Task:
    """
    Submitted work. Dropping a Task neither waits nor cancels. It can be awaited.
    """

    @overload
    def __init__(self) -> None:
        """A task that is done."""

    @overload
    def __init__(self, arg: Task, /) -> None:
        """The same task."""

    @property
    def done(self) -> bool:
        """
        Whether it has finished, failed or been skipped. Starts it if it is held.
        """

    def wait(self) -> None:
        """Blocks until it is done. Raises its error, unless another wait has."""

    def result(self) -> Any:
        """
        Waits, and gives what the task's function returned. For a launch or a copy that is None.
        """

    def __await__(self) -> Generator[Any, None, Any]: ...

class Queue:
    """Host tasks on one queue run one at a time, in the order submitted."""

def finish(arg: Task, /) -> None: ...

def when_done(arg0: Task, arg1: object, /) -> None: ...

class Array:
    """
    A contiguous array in device or pinned memory.

    Its parts share the memory, which is freed once the last of them is gone and its tasks have finished.
    It has no arithmetic: CuPy, PyTorch and Numba take it without a copy. One of a single
    element converts to a number, and compares with one, as that element.
    """

    @property
    def shape(self, /) -> tuple[int, ...]: ...

    @property
    def dtype(self, /) -> np.dtype[Any]: ...

    @property
    def ndim(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def is_pinned(self) -> bool: ...

    @property
    def device(self) -> str:
        """"cuda:0" or "cpu"."""

    @property
    def ptr(self) -> int:
        """
        The bare address, for a struct or a table of pointers. Taking it orders nothing.
        """

    def __len__(self) -> int: ...

    def __repr__(self) -> str: ...

    def numpy(self) -> NDArray[Any]:
        """
        Waits for the tasks that write this array, and copies it out.

        A pinned array gives a view of its own memory instead, once no task uses it.
        """

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]: ...

    @property
    def __cuda_array_interface__(self, /) -> dict[str, Any]: ...

    def __dlpack__(self, *, stream: object | None = None, max_version: object | None = None, dl_device: object | None = None, copy: object | None = None) -> object: ...

    def __jax_array__(self) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __bool__(self) -> bool: ...

    def __hash__(self) -> int: ...

    def __int__(self) -> int: ...

    def __index__(self) -> int: ...

    def __float__(self) -> float: ...

    def __complex__(self) -> complex: ...

    def __eq__(self, other: object, /) -> bool: ...

    def __ne__(self, other: object, /) -> bool: ...

    def __lt__(self, other: object, /) -> bool: ...

    def __le__(self, other: object, /) -> bool: ...

    def __gt__(self, other: object, /) -> bool: ...

    def __ge__(self, other: object, /) -> bool: ...

    def __getitem__(self, arg: object | None, /) -> Array:
        """
        A part, by integers and then one slice. Tasks on disjoint parts run side by side.
        """

    def __setitem__(self, arg0: object | None, arg1: object | None, /) -> None:
        """
        Copies into a part. Values on the host are converted and broadcast, as in NumPy.
        """

    def reshape(self, *shape: int | Sequence[int]) -> Array:
        """The same memory in another shape. One size may be -1."""

    def view(self, dtype: DTypeLike, /) -> Array:
        """The same bytes as another type."""

def dlpack_tensor(array: Array, stream: int | None, ignores_streams: bool) -> Any: ...

class Param:
    """A number or an array that a plan reads anew at each run."""

    def __init__(self, value: object | None) -> None: ...

    @property
    def value(self, /) -> Any:
        """
        Runs that have been submitted keep the value that they had, and their tasks see it here.
        """

    @value.setter
    def value(self, value: object | None) -> None: ...

    def __repr__(self) -> str: ...

class ReadOnly:
    """An argument that the kernel only reads."""

    def __init__(self, wrapped: object | None) -> None: ...

    @property
    def wrapped(self) -> object: ...

class ArrayPart:
    """An array, of which a task uses only a box."""

    def __init__(self, whole: object | None, index: object | None) -> None: ...

    @property
    def whole(self) -> object: ...

    @property
    def index(self) -> object: ...

class Effects:
    """
    What a kernel does with memory: "unused", "read", "maybe written" or "written".
    """

    @property
    def arguments(self) -> list[str]:
        """For each parameter. One that holds no address is a "value"."""

    @property
    def variables(self) -> dict[str, str]:
        """For each of its module's variables that it can reach."""

    @property
    def elsewhere(self) -> str:
        """For the memory behind pointers that it loads."""

    @property
    def is_partial(self) -> bool:
        """Whether it uses textures, or code that could not be followed."""

    def __repr__(self) -> str: ...

class Launcher:
    """A kernel with its grid and block."""

    def __call__(self, *args: object, shared_bytes: int = 0, reads: object = (), writes: object = (), name: str | None = None, cooperative: bool = False) -> Task:
        """
        Submits a launch.

        `reads` and `writes` list the memory that the kernel reaches other than through its arguments.
        """

class Kernel:
    """A GPU kernel. `kernel[grid, block](*args)` submits a launch."""

    def __getitem__(self, shape: tuple[int | Sequence[int], int | Sequence[int]] | tuple[int | Sequence[int], int | Sequence[int], object] | tuple[int | Sequence[int], int | Sequence[int], object, int], /) -> Launcher:
        """
        `kernel[grid, block]`, or as in Numba `kernel[grid, block, stream, shared_bytes]`.

        The launch follows what is on that stream, and the stream then follows the launch. It may be any library's, a handle, 0 for the default stream, or None for no stream.
        """

    def forall(self, ntasks: int, tpb: int = 0, stream: object = None, sharedmem: int = 0) -> Launcher:
        """
        A launch of at least `ntasks` threads, as in Numba. The kernel must leave the surplus ones idle.

        Without `tpb`, blocks have the size that fills the GPU best. With 0 tasks nothing is launched.
        """

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> str:
        """"cuda:0" or "cpu"."""

    @property
    def why_not_batched(self) -> str:
        """
        Empty where its launches can be batched; else the reason that they cannot.
        """

    @property
    def effects(self) -> Effects | None:
        """
        What its PTX shows that it reads and writes. None where there is no PTX, and until a Numba kernel's first launch.
        """

    def symbol(self, name: str, dtype: DTypeLike | None = None) -> Array:
        """
        A `__constant__` or `__device__` variable of its module, as a flat array.

        Without `dtype` it has the variable's own type, or uint8 for a struct and where there is no source.
        """

    def __call__(self, *args: object, **kwargs: object) -> NoReturn: ...

    def __repr__(self) -> str: ...

def use_of_argument(kernel: Kernel, index: int) -> str: ...

def takes_strides(arg: Kernel, /) -> bool: ...

def parameter_types(arg: Kernel, /) -> list[tuple[str, int]]: ...

def uses_variables(arg: Kernel, /) -> bool: ...

def describe_spread(arg0: Kernel, arg1: str, arg2: Sequence[tuple[int, str]], /) -> None: ...

def make_cooperative(arg: Kernel, /) -> None: ...

class DeviceInfo:
    """A device's attributes."""

    @property
    def id(self) -> str:
        """"cuda:0" or "cpu"."""

    @property
    def name(self) -> str: ...

    @property
    def is_gpu(self) -> bool: ...

    @property
    def compute_capability(self) -> int:
        """90 for 9.0; 0 on the CPU device."""

    @property
    def driver_version(self) -> int:
        """13000 for CUDA 13.0; 0 on the CPU device."""

    @property
    def sms(self) -> int:
        """On the CPU device, its worker threads."""

    @property
    def max_threads_per_sm(self) -> int: ...

    @property
    def max_threads_per_block(self) -> int: ...

    @property
    def max_block(self, /) -> tuple[int, int, int]: ...

    @property
    def max_grid(self, /) -> tuple[int, int, int]: ...

    @property
    def max_shared_bytes(self) -> int:
        """For one block, static and dynamic together."""

    @property
    def memory_bytes(self) -> int: ...

    @property
    def concurrent_kernels(self) -> bool: ...

    @property
    def copy_engines(self) -> int: ...

    @property
    def hardware_queues(self) -> int:
        """What all streams share; 0 on the CPU device."""

    @property
    def priority_levels(self) -> int:
        """Of streams; 0 on the CPU device."""

    @property
    def float64_slowdown(self) -> int:
        """float32's rate over float64's; 0 on the CPU device."""

    def __repr__(self) -> str: ...

class Counters:
    """
    What a runtime has done so far. The difference of two shows which path some work took.
    """

    @property
    def tasks(self) -> int:
        """Submitted. A plan's run counts one for each of its segments."""

    @property
    def launches(self) -> int:
        """Kernels launched on their own, in a graph or not."""

    @property
    def batches(self) -> int:
        """Batches launched, in a graph or not."""

    @property
    def batched_launches(self) -> int:
        """The launches that those batches stood for."""

    @property
    def fused_launches(self) -> int:
        """Those of them that were fused into chains."""

    @property
    def replays(self) -> int:
        """Graphs launched."""

    @property
    def graphs_built(self) -> int: ...

    @property
    def waits(self) -> int:
        """Waits of one lane for another, outside graphs."""

    @property
    def why_in_turn(self) -> str:
        """
        If most of the tasks that a scope last started had to run in turn, what made them. Else it is empty.
        """

    def __sub__(self, arg: Counters, /) -> Counters: ...

    def __repr__(self) -> str: ...

class Started:
    def __init__(self, device: str | None) -> None: ...

    @property
    def info(self) -> DeviceInfo: ...

    @property
    def ordinal(self) -> int: ...

    @property
    def context(self) -> int: ...

    def counters(self) -> Counters: ...

    def allocate(self, shape: object, dtype: object, pinned: bool) -> Array: ...

    def load_text(self, text: str, name: str, options: Sequence[str], reads: Sequence[int], together: Sequence[str]) -> Kernel: ...

    def load_file(self, file: str | os.PathLike[str], name: str, options: Sequence[str], reads: Sequence[int], together: Sequence[str]) -> Kernel: ...

    def adopt(self, handle: int, is_function: bool, types: Sequence[tuple[str, int]], our_build: Kernel | None, fatbin: bytes, why_no_fatbin: str, reads: Sequence[int]) -> Kernel: ...

    def wrap_numba(self, numba: object, name: str, reads: Sequence[int], takes_memrefs: bool) -> Kernel: ...

    def queue(self, on_caller: bool) -> Queue: ...

    def reserve(self, sms: int, describe: object) -> Opened: ...

    def flush(self) -> None: ...

    def wait(self) -> None: ...

def flush_all() -> None: ...

def wait_all() -> None: ...

def run_caller_tasks() -> None: ...

def shut_down() -> None: ...

def add_nvidia_folder(folder: str | os.PathLike[str]) -> None: ...

def find_nvrtc() -> pathlib.Path: ...

def refuse_private_context(what: str, /) -> NoReturn: ...

def function_launched(stream: int, launch: Callable[[], bool]) -> int: ...

class Recorded:
    def run(self, functions: object) -> Task: ...

    def describe(self) -> str: ...

class Frame:
    pass

def repeat_plan(recorded: Recorded | None, functions: object, times: int, until: Array | None) -> tuple[Task, int]: ...

def open_hold() -> Opened: ...

def open_urgent() -> Opened: ...

def open_recording(arg0: object, arg1: bool, /) -> Opened: ...

def recording_plan() -> Any: ...

def is_inside_a_task() -> bool: ...

def holds_tasks() -> bool: ...

def host_task(device: Started | None, function: object, reads: object | None, writes: object | None, queue: Queue | None, name: str) -> Task: ...

def callback(device: Started | None, function: object, reads: object | None, writes: object | None, captures: bool, whole_gpu: bool, default_stream: bool, name: str) -> Task: ...

def borrow(device: Started | None, object: object | None, task: str, index: int, any_layout: bool = False) -> Array | None: ...

def take_over(arg: Array, /) -> None: ...

def upload(to: object, now: Array, source: object) -> Task: ...

def download(to: object, source: Array) -> None: ...

def copy(arg0: object, arg1: object, /) -> Task: ...

def zero(arg: object, /) -> Task: ...

def finish_array(arg: Array, /) -> None: ...

def wait_for_array(arg: Array, /) -> None: ...

def read_dlpack(capsule: object, /) -> tuple[Any, ...]: ...

class Explanation:
    def text(self) -> str: ...

    def json(self) -> str: ...

    def html(self) -> str: ...

def explain(path: str | os.PathLike[str], from_ms: float | None, to_ms: float | None, range: str, progress: object) -> Explanation: ...

def run_command(arg: Sequence[bytes], /) -> int: ...

class TaskTimes:
    """When a task ran, in microseconds on the report's clock."""

    @property
    def name(self) -> str: ...

    @property
    def start_us(self) -> float: ...

    @property
    def end_us(self) -> float: ...

    @property
    def stream(self) -> int | None:
        """As the report numbers it; None for a task that ran on the host."""

    @property
    def batch(self) -> int | None:
        """The members of a batch share its number, its start and its end."""

    def __repr__(self) -> str: ...

def open_profile(started: Started, result: object) -> Opened: ...

class Profiler:
    def tasks(self) -> list[TaskTimes]: ...

    def report(self) -> Explanation: ...

    def save(self, path: str | os.PathLike[str]) -> None: ...

class Guards:
    """The caller keeps all that it gives these alive."""

    def __init__(self) -> None: ...

    def add_item(self, dict: dict[str, Any], key: object, value: object | None) -> None: ...

    def add_contents(self, container: object, items: tuple[object, ...]) -> None: ...

    def add_reading(self, function: object, argument: object | None, value: object | None, by_equality: bool) -> None: ...

    def hold(self) -> bool: ...

    def broken(self) -> list[int]: ...

class Sighting:
    @property
    def why_not(self) -> str: ...

    @property
    def operations(self) -> int: ...

    @property
    def blocks(self) -> list[tuple[int, int]]: ...

    def touches(self, bounds: Sequence[tuple[int, int]], operations: int) -> bool:
        """Whether that many of its first operations name an address there."""

class Watch:
    @property
    def is_refused(self) -> bool: ...

    @property
    def operations(self) -> int: ...

    def finish(self, inputs: Sequence[tuple[int, int, int | None]]) -> Sighting: ...

class Pause:
    """Calls that run the function, since watching it has failed."""

    def __init__(self) -> None: ...

    def begin(self, why: str) -> None: ...

    @property
    def why(self) -> str: ...

    @property
    def calls_left(self) -> int: ...

    @calls_left.setter
    def calls_left(self, arg: int, /) -> None: ...

class Comparison:
    @property
    def why_not(self) -> str: ...

class Replayer:
    def run(self, starts: list[int]) -> int:
        """
        0 if it was queued, 1 for addresses that it cannot take, and 2 in a capture.
        """

    def loop(self, starts: Sequence[int], times: int, flag: int, mask: int) -> tuple[int, bool] | None:
        """
        The turns that ran, and whether the flag ended them. None where the device cannot.
        """

def start_watch(started: Started) -> Watch: ...

def compare_sightings(earlier: Sighting, later: Sighting, known: Comparison | None) -> Comparison: ...

def make_replayer(started: Started, sighting: Sighting, comparison: Comparison, kept: Sequence[tuple[int, int]], fixed: Sequence[tuple[int, int]], results: Sequence[tuple[int, int]], streams: Sequence[int]) -> Replayer: ...

class Channel:
    def __init__(self, mpi: object, started: Started) -> None: ...

    def end_job(self, cause: str) -> None: ...

def local_gpu() -> int:
    """
    The number of this rank's GPU: its place on its node, modulo the GPUs that it sees. It starts no context, so other libraries can be given it first.
    """

def close_channels(arg: Sequence[Channel], /) -> None: ...

def name_of_its_end(arg: int, /) -> str: ...

class Grid:
    def __init__(self, arg0: Sequence[int], arg1: Sequence[int], arg2: Sequence[bool], arg3: bool, arg4: Sequence[int], /) -> None: ...

class GridBox:
    @property
    def first(self) -> list[int]: ...

    @property
    def last(self) -> list[int]: ...

class GridPart:
    @property
    def shape(self) -> list[int]: ...

    @property
    def ranks(self) -> list[int]: ...

    @property
    def coordinates(self) -> list[int]: ...

    @property
    def owned(self) -> GridBox: ...

    @property
    def place(self) -> GridBox: ...

    @property
    def interior(self) -> GridBox: ...

    @property
    def edges(self) -> list[GridBox]: ...

class Exchange:
    def __init__(self, channel: Channel, started: Started, send: object, receive: object, grid: Grid | None, timeout: float, transport: str, problem: str, /) -> None: ...

    def update(self, arg: Sequence[tuple[object, int]], /) -> Task: ...

    def accumulate(self, arg: Sequence[tuple[object, int]], /) -> Task: ...

    def sum(self, arg: object, /) -> Task: ...

    @property
    def transport(self) -> str: ...

    @property
    def why_not_faster(self) -> str: ...

    @property
    def part(self) -> GridPart: ...

class Moments:
    def __init__(self, arg0: Started, arg1: int, arg2: bool, /) -> None: ...

    def check_room(self, result_bytes: float, goes_to_host: bool) -> None: ...

    @staticmethod
    def prefers_single(float64_slowdown: int) -> bool: ...

    @property
    def multiplies_in_single(self) -> bool: ...

    @multiplies_in_single.setter
    def multiplies_in_single(self, arg: bool, /) -> None: ...

    @property
    def weight(self) -> float: ...

    @weight.setter
    def weight(self, arg: float, /) -> None: ...

    def add(self, count: int, blocks: object, arrays: object, weights: object, progress: object) -> None: ...

    def merge(self, arg: Moments, /) -> None: ...

    def arrays(self) -> tuple[Array, Array]: ...

    def result(self, arg0: int, arg1: bool, arg2: bool, arg3: bool, arg4: float, /) -> Array: ...
