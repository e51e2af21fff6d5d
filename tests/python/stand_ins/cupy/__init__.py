"""As much of CuPy as test_replay.py needs, over the fake driver: vectors of float32, and sums of them."""

import ctypes as c
import random
from types import SimpleNamespace

import numpy as np

from . import cuda, driver
from .driver import call, word

__version__ = "14.0.0"
_padding = random.Random(0).getrandbits


def _stream():
    return cuda.get_current_stream().ptr


class ndarray:
    dtype, strides, _c_contiguous, flags = np.dtype(np.float32), (4,), True, SimpleNamespace(c_contiguous=True)

    def __init__(self, shape, dtype=np.float32, memptr=None):
        (self.size,) = self.shape = shape
        self.data = memptr or cuda.alloc(4 * self.size)

    def _set(self, a, b, other):
        """Gives a function that puts a * self + b * other in an array."""
        is_array = isinstance(other, ndarray)
        y, b, constant = (other, b, 0) if is_array else (self, 0, b * other)

        def into(out):
            padded = driver.words(out.data.ptr, out.size, _padding(64))
            numbers = word(self.data.ptr), c.c_float(a), word(y.data.ptr), c.c_float(b), c.c_float(constant)
            driver.launch("combine", out.size, _stream(), padded, *numbers)
            return out

        return into

    def __add__(self, other):
        return self._set(1, 1, other)(empty_like(self))

    def __sub__(self, other):
        return self._set(1, -1, other)(empty_like(self))

    def __mul__(self, factor):
        return self._set(factor, 0, 0)(empty_like(self))

    __rmul__ = __mul__

    def __iadd__(self, other):
        return self._set(1, 1, other)(self)

    def __getitem__(self, part):
        begin, end, _ = part.indices(self.size)
        return ndarray((end - begin,), memptr=cuda.MemoryPointer(self.data, 4 * begin))

    def __setitem__(self, part, other):
        to = self if part is ... else self[part]
        call("cuMemcpyAsync", word(to.data.ptr), word(other.data.ptr), word(4 * to.size), word(_stream()))

    def copy(self, order="C"):
        new = empty_like(self)
        new[:] = self
        return new

    def get(self):
        host = np.empty(self.shape, np.float32)
        driver.report("cuMemcpyDtoHAsync_v2", host.ctypes.data, self.data.ptr, host.nbytes, _stream())
        cuda.get_current_stream().synchronize()
        c.memmove(host.ctypes.data, self.data.ptr, host.nbytes)
        return host


def get_default_memory_pool():
    return cuda.default_pool


def empty_like(array):
    return ndarray(array.shape)


def zeros(size, dtype):
    array = ndarray((size,))
    call("cuMemsetD8Async", word(array.data.ptr), c.c_ubyte(0), word(4 * size), word(_stream()))
    return array


def asarray(host):
    array = ndarray(host.shape)
    driver.report("cuMemcpyHtoDAsync_v2", array.data.ptr, host.ctypes.data, host.nbytes, _stream())
    cuda.get_current_stream().synchronize()
    c.memmove(array.data.ptr, host.ctypes.data, host.nbytes)
    return array
