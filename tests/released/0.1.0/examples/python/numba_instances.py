"""Numba: 256 instances of one kernel, with different grids and data."""

import warnings

import numpy as np
from compare import compare
from numba import cuda

import abreast as ab

warnings.filterwarnings("ignore", ".*Grid size")


@cuda.jit
def sum_of_squares(values, totals, instance):
    i = cuda.grid(1)
    if i < values.size:
        cuda.atomic.add(totals, instance, values[i] ** 2)


sizes = [100 + 37 * instance for instance in range(256)]
inputs = [cuda.to_device(np.arange(size)) for size in sizes]
streams = [cuda.stream() for _ in range(32)]


def plain():
    totals = cuda.to_device(np.zeros(len(inputs), np.int64))
    for instance, values in enumerate(inputs):
        sum_of_squares[1 + values.size // 256, 256, streams[instance % 32]](values, totals, instance)
    return totals.copy_to_host()


kernel = ab.kernel(sum_of_squares, reads=[0])


def with_abreast():
    totals = ab.zeros(len(inputs), np.int64)
    with ab.concurrent():
        for instance, values in enumerate(inputs):
            # Each gets its own slice, so the runtime sees that they are independent.
            kernel[1 + values.size // 256, 256](values, totals[instance : instance + 1], 0)
    return totals.numpy()


compare([(np.arange(size) ** 2).sum() for size in sizes], plain=plain, with_abreast=with_abreast)
