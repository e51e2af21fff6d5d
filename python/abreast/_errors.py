"""The exceptions and warnings."""

import sys
import warnings


class Error(Exception):
    """The base of everything that abreast raises. A task's own exception is raised as it is."""


class ArgumentError(Error, TypeError, ValueError):
    """A wrong argument, launch shape, name or setting. Nothing was submitted."""


class StateError(Error, RuntimeError):
    """A call that is not allowed where it was made, such as a wait inside a host task."""


class CompileError(Error, RuntimeError):
    """Kernel source or PTX that does not compile. The message holds the compiler's log."""


class OutOfMemory(Error, MemoryError):
    """An allocation that does not fit."""


class DeviceError(Error, RuntimeError):
    """A driver, library or compiler that is missing, or a call to one that failed."""

    status: int = 0
    """The library's own status code, such as a CUresult; 0 where there is none."""


class DeviceFault(DeviceError):
    """A fault that killed the device's context. Every later call on that runtime raises it again."""


class TaskError(Error, RuntimeError):
    """A task that the device refused, or that was skipped for an exception that has been raised already."""


class TraceError(Error, ValueError):
    """A file that cannot be read as a trace. The message names it, and says what to do."""


def from_runtime(type_name: str, text: bytes, status: int) -> Error:
    error: Error = globals()[type_name](text.decode(errors="replace"))
    if isinstance(error, DeviceError):
        error.status = status
    return error


def warn(message: str) -> None:
    """At the user's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith(("abreast.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


for _type in (Error, *Error.__subclasses__(), DeviceFault):
    _type.__module__ = "abreast"
