"""The calls of tests/recorder/pretend.hpp, for programs that the tests record. ctypes lets go of the GIL in each."""

import ctypes
import os

gpu = ctypes.CDLL(os.path.join(os.environ["ABREAST_CUDA_ROOT"], "libcupti.so.13"))
gpu.pretend_query.restype = ctypes.c_bool


def start(streams=4):
    gpu.pretend_init()
    for stream in range(1, streams + 1):
        gpu.pretend_stream(stream, False, 0)


def launch(count, microseconds=100):
    for _ in range(count):
        gpu.pretend_launch(1, b"work", 4, microseconds)
    gpu.pretend_synchronize(1)
