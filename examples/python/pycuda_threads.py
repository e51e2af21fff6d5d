"""PyCUDA: eight threads share one GPUArray. Each works on its own row, and all read one table."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycuda.autoprimaryctx
import pycuda.driver as cuda
from compare import compare
from pycuda import gpuarray
from pycuda.compiler import SourceModule

import abreast as ab

THREADS, WIDTH, STEPS = 8, 512, 100
function = SourceModule(
    "__global__ void add(float* row, const float* table) { row[threadIdx.x] += table[threadIdx.x]; }"
).get_function("add")
table = gpuarray.to_gpu(np.arange(WIDTH, dtype=np.float32))
shared = gpuarray.empty((THREADS, WIDTH), np.float32)
rows = [shared[number] for number in range(THREADS)]


def plain_job(row):
    context = pycuda.autoprimaryctx.context
    context.push()  # each thread must do this for itself
    try:
        stream = cuda.Stream()
        for _ in range(STEPS):
            function(row, table, block=(WIDTH, 1, 1), stream=stream)
        stream.synchronize()
        del stream
    finally:
        context.pop()


add = ab.kernel(function)


def abreast_job(row):
    with ab.concurrent():
        for _ in range(STEPS):
            add[1, WIDTH](row, table)


def on_threads(job):
    shared.fill(0)
    list(pool.map(job, rows))
    return shared.get()


with ThreadPoolExecutor(THREADS) as pool:
    compare(
        np.tile(STEPS * np.arange(WIDTH), (THREADS, 1)),
        plain=lambda: on_threads(plain_job),
        with_abreast=lambda: on_threads(abreast_job),
    )
