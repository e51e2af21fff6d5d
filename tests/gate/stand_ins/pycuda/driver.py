import ctypes
import struct

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuCtxPushCurrent_v2(ctypes.c_void_p(1))


class Error(Exception):
    pass


class DeviceAllocation:
    def __init__(self, address):
        self.address = address

    def __int__(self):
        return self.address


class PooledDeviceAllocation:
    pass


class Stream:
    def __init__(self):
        cuda.cuStreamCreate(None, 0)
        self.handle = 101


class Function:
    """A kernel of so many words. One with a twist adds that to its first, as no version of PyCUDA does."""

    def __init__(self, words, twist=0):
        self.handle, self.twist = ctypes.c_void_p(words + 1), twist

    def __call__(self, *arguments, block, grid=(1, 1), shared=0, stream=None):
        codes = "".join(each.dtype.char if hasattr(each, "dtype") else "P" for each in arguments)
        values = [each if hasattr(each, "dtype") else int(getattr(each, "gpudata", each)) for each in arguments]
        packed = struct.pack(codes, values[0] + self.twist, *values[1:])
        buffer, size = ctypes.create_string_buffer(packed), ctypes.c_size_t(len(packed))
        extra = (ctypes.c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 0)
        shape = *(*grid, 1, 1)[:3], *block, shared, ctypes.c_void_p(stream and stream.handle)
        if status := cuda.cuLaunchKernel(self.handle, *shape, None, extra):
            raise Error(status)


def print_log():
    cuda.cuFromTheFuture(ctypes.c_float(), *range(7))
