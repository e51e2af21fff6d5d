"""Make GPU work overlap, and see why when it doesn't.

Results are those of running the tasks one at a time, in the order submitted. Within that, the runtime picks the
fastest schedule that it can. The functions here use the default device, which starts on first use.
"""

from ._arrays import copy, part, read, zero
from ._core import Array, Counters, DeviceInfo, Kernel, Param, Queue, Task, TaskTimes, __version__, local_gpu
from ._cov import corrcoef, cov
from ._covariance import Covariance
from ._errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    DeviceFault,
    Error,
    OutOfMemory,
    StateError,
    TaskError,
    TraceError,
)
from ._explain import DeviceFigures, Evidence, Finding, OneOffCost, Report, Verdict, explain
from ._halo import GridHalo, Halo
from ._profile import Profile
from ._replay import replay
from ._runtime import Reservation, Runtime, default_runtime
from ._scopes import Plan, concurrent, flush, param, record, urgent, wait
from ._streams import Stream

array = default_runtime.array
asarray = default_runtime.asarray
counters = default_runtime.counters
device_info = default_runtime.device_info
empty = default_runtime.empty
host_task = default_runtime.host_task
kernel = default_runtime.kernel
kernels = default_runtime.kernels
pinned = default_runtime.pinned
profile = default_runtime.profile
queue = default_runtime.queue
reserve = default_runtime.reserve
task = default_runtime.task
zeros = default_runtime.zeros
del default_runtime

__all__ = [
    "ArgumentError",
    "Array",
    "CompileError",
    "Counters",
    "Covariance",
    "DeviceError",
    "DeviceFault",
    "DeviceFigures",
    "DeviceInfo",
    "Error",
    "Evidence",
    "Finding",
    "GridHalo",
    "Halo",
    "Kernel",
    "OneOffCost",
    "OutOfMemory",
    "Param",
    "Plan",
    "Profile",
    "Queue",
    "Report",
    "Reservation",
    "Runtime",
    "StateError",
    "Stream",
    "Task",
    "TaskError",
    "TaskTimes",
    "TraceError",
    "Verdict",
    "__version__",
    "array",
    "asarray",
    "concurrent",
    "copy",
    "corrcoef",
    "counters",
    "cov",
    "device_info",
    "empty",
    "explain",
    "flush",
    "host_task",
    "kernel",
    "kernels",
    "local_gpu",
    "param",
    "part",
    "pinned",
    "profile",
    "queue",
    "read",
    "record",
    "replay",
    "reserve",
    "task",
    "urgent",
    "wait",
    "zero",
    "zeros",
]
