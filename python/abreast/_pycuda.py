"""PyCUDA's contexts, and its kernels' handles."""

import functools
import sys
from typing import Any

from . import _core

# Never run. Every size of cluster divides it.
_CAPTURED_GRID = (5040, 5040, 5040)
_STREAM_NON_BLOCKING = 1

# By handle, those that a runtime may work in. They are kept, since PyCUDA leaves a context current on a thread that
# drops it.
_contexts: dict[int, Any] = {}


def program_context() -> int:
    """The handle of this thread's PyCUDA context, else of the one that pycuda.autoinit made, else 0."""
    if (driver := sys.modules.get("pycuda.driver")) is None:
        return 0
    context = driver.Context.get_current() or getattr(sys.modules.get("pycuda.autoinit"), "context", None)
    if context is None:
        return 0
    _contexts.setdefault(context.handle, context)
    return int(context.handle)


def _context_of(started: _core.Started) -> Any:
    if started.context not in _contexts:
        _contexts[started.context] = sys.modules["pycuda.driver"].Device(started.ordinal).retain_primary_context()
    return _contexts[started.context]


def handle_of(function: Any, started: _core.Started) -> int:
    """PyCUDA shows no handle, so one launch is captured and read."""
    driver = sys.modules["pycuda.driver"]
    current = driver.Context.get_current()
    if (
        current is not None
        and current.handle != started.context
        and current.get_device() == driver.Device(started.ordinal)
    ):
        _core.refuse_private_context("This PyCUDA kernel")
    _context_of(started).push()
    try:
        handle = _captured_handle(driver, function)
    finally:
        driver.Context.pop()
    if handle == 0:
        _core.refuse_private_context("This PyCUDA kernel cannot be launched here. It is for another GPU, or it")
    return handle


def _captured_handle(driver: Any, function: Any) -> int:
    """0 where the driver takes no launch of it.

    PyCUDA does not know the size of the arguments either, but the driver takes too few bytes, as long as there is one.
    """
    stream = driver.Stream(_STREAM_NON_BLOCKING)

    def launch(size: int) -> bool:
        try:
            function._launch_kernel(_CAPTURED_GRID, (1, 1, 1), bytes(size), 0, stream)
        except driver.Error:
            return False
        return True

    handles = (_core.function_launched(stream.handle, functools.partial(launch, size)) for size in (1, 0))
    return next(filter(None, handles), 0)
