"""The calls of tests/recorder/pretend.hpp, for programs that the tests record. ctypes lets go of the GIL in each."""

import ctypes
import os

gpu = ctypes.CDLL(os.path.join(os.environ["ABREAST_CUDA_ROOT"], "libcupti.so.13"))
gpu.pretend_query.restype = ctypes.c_bool
gpu.pretend_allocate.restype = word = ctypes.c_uint64
HOST = 0


def start(streams=4):
    gpu.pretend_init()
    for stream in range(1, streams + 1):
        gpu.pretend_stream(stream, False, 0)


def launch(count, microseconds=100):
    for _ in range(count):
        gpu.pretend_launch(1, b"work", 4, microseconds)
    gpu.pretend_synchronize(1)


def allocate(size=4096, managed=False):
    return gpu.pretend_allocate(word(size), managed)


def kernel(symbol, *arguments, stream=1, us=2000, blocks=1):
    gpu.pretend_launch_on(stream, symbol.encode(), blocks, us, (word * len(arguments))(*arguments), len(arguments))


def copy(to, source, size=4096, stream=1):
    gpu.pretend_copy(stream, word(to), word(source), word(size))


def wait(*streams):
    for stream in streams or [1]:
        gpu.pretend_synchronize(stream)
