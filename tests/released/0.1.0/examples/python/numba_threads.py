"""Numba: a pool of threads, in which each job uploads its data, runs three kernels and downloads."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from compare import compare
from numba import cuda

import abreast as ab

warnings.filterwarnings("ignore", ".*Grid size")
GRID, BLOCK = 16, 256


@cuda.jit
def shift(data, amount):
    data[cuda.grid(1)] += amount


@cuda.jit
def square(data):
    data[cuda.grid(1)] **= 2


@cuda.jit
def halve(data):
    data[cuda.grid(1)] /= 2


def plain_job(values):
    stream = cuda.stream()
    data = cuda.to_device(values, stream=stream)
    shift[GRID, BLOCK, stream](data, 1.0)
    square[GRID, BLOCK, stream](data)
    halve[GRID, BLOCK, stream](data)
    result = data.copy_to_host(stream=stream)
    stream.synchronize()
    return result


our_shift, our_square, our_halve = ab.kernel(shift), ab.kernel(square), ab.kernel(halve)


def abreast_job(values):
    data = ab.array(values)
    our_shift[GRID, BLOCK](data, 1.0)
    our_square[GRID, BLOCK](data)
    our_halve[GRID, BLOCK](data)
    return data.numpy()  # waits for this thread's data alone


jobs = np.random.default_rng(0).random((64, GRID * BLOCK))
plain_job(jobs[0])  # compiles, on one thread
with ThreadPoolExecutor(8) as pool:
    compare(
        (jobs + 1) ** 2 / 2,
        plain=lambda: list(pool.map(plain_job, jobs)),
        with_abreast=lambda: list(pool.map(abreast_job, jobs)),
    )
