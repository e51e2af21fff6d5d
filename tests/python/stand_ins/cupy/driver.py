"""Calls the fake driver as a library would, and reports each call to the fake CUPTI."""

import ctypes as c
import os
import threading

cupti = c.CDLL(os.environ["FAKE_CUPTI"])
_cuda = c.CDLL("libcuda.so.1")


_threads = threading.local()


def unreported(name, *arguments):
    if not vars(_threads).setdefault("has_context", False):
        _threads.has_context = True
        unreported("cuCtxPushCurrent", word(1))
    address = c.c_void_p()
    _cuda.cuGetProcAddress_v2(name.encode(), c.byref(address), 0, c.c_uint64(0), None)
    return c.CFUNCTYPE(c.c_int, *map(type, arguments))(address.value)(*arguments)


def report(name, *arguments, status=0):
    fields = [(f"field{number}", type(each)) for number, each in enumerate(arguments)]
    cupti.report_call(
        name.encode(), c.byref(type("Parameters", (c.Structure,), {"_fields_": fields})(*arguments)), status
    )


def call(name, *arguments, reported_as=None):
    status = unreported(name, *arguments)
    report(reported_as or name, *arguments, status=status)
    assert status in (0, 600), f"{name} failed with {status}"
    return status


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
