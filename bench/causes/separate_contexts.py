"""PyCUDA: three workers each make a context, and so take turns. The fix shares the primary one."""

import contextlib

import numpy as np
import pycuda.driver as cuda
from pycuda.compiler import SourceModule
from timing import FIXED, SOURCE, print_milliseconds


@contextlib.contextmanager
def inside(context):
    context.push()
    yield
    context.pop()


def make_worker():
    context = cuda.Device(0).retain_primary_context() if FIXED else cuda.Device(0).make_context()
    if not FIXED:
        context.pop()
    with inside(context):
        return context, SourceModule(SOURCE, no_extern_c=True).get_function("work"), cuda.Stream()


def run(rounds=500_000, repeats=12):
    for context, work, stream in workers * repeats:
        with inside(context):
            work(np.int32(rounds), grid=(4, 1), block=(64, 1, 1), stream=stream)  # here


def wait():
    for context, _, stream in workers:
        with inside(context):
            stream.synchronize()


cuda.init()
workers = [make_worker() for _ in range(3)]
run(rounds=1, repeats=1)
print_milliseconds(run, wait)
