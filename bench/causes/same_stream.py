"""Numba: narrow kernels on six arrays share one stream. The fix gives each array its own."""

import warnings

import numpy as np
from numba import cuda
from timing import FIXED, print_milliseconds

warnings.filterwarnings("ignore", ".*Grid size")
vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it


@cuda.jit
def relax(values, rounds):
    x = values[cuda.grid(1)]
    for _ in range(rounds):
        x = x * 0.999 + 1
    values[cuda.grid(1)] = x


shared = cuda.stream()
parts = [(cuda.stream() if FIXED else shared, cuda.to_device(np.zeros(256))) for _ in range(6)]
relax[4, 64](parts[0][1], 1)


def run():
    for stream, values in parts:
        relax[4, 64, stream](values, 2_000_000)  # here


print_milliseconds(run, cuda.synchronize)
