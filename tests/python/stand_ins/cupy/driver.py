"""Calls the fake driver as a library would."""

import ctypes as c
import os
import threading

cupti = c.CDLL(os.environ["FAKE_CUPTI"], c.RTLD_GLOBAL)
_cuda = c.CDLL("libcuda.so.1")


prototype = c.CFUNCTYPE  # which lets go of the GIL
_threads = threading.local()


def call(name, *arguments):
    if not hasattr(_threads, "has_context"):
        _threads.has_context = True
        call("cuCtxPushCurrent", word(1))
    address = c.c_void_p()
    _cuda.cuGetProcAddress_v2(name.encode(), c.byref(address), 0, c.c_uint64(0), None)
    status = prototype(c.c_int, *map(type, arguments))(address.value)(*arguments)
    assert status == 0, f"{name} failed with {status}"


def report(name, *parameters):
    """For a call that the fake driver lacks."""
    for status in (None, c.pointer(c.c_int(0))):
        cupti.report_call(name.encode(), words(*parameters), status)


def word(value):
    return c.c_uint64(value or 0)


def new_handle(name, *arguments):
    handle = c.c_uint64()
    call(name, c.pointer(handle), *arguments)
    return handle.value


def _function(module, name):
    function = new_handle("cuModuleGetFunction", word(module), c.c_char_p(name.encode()))
    call("cuFuncLoad", word(function))
    return function


_module = new_handle("cuModuleLoadData", c.c_char_p(b"a library's cubin"))
KERNELS = {name: _function(_module, name) for name in ("combine", "philox", "at_distance")}


def launch(name, threads, stream, *values):
    parameters = (c.c_void_p * len(values))(*map(c.addressof, values))
    shape = map(c.c_uint, (1, 1, 1, threads, 1, 1, 0))
    call("cuLaunchKernel", word(KERNELS[name]), *shape, word(stream), word(c.addressof(parameters)), word(0))


def words(*values):
    return (c.c_uint64 * len(values))(*(each % 2**64 for each in values))
