"""64 datasets on streams of their own, each with 100 tiny kernels a round."""

import numpy as np
from numba import cuda

from program import measure, random


@cuda.jit
def advance(data, gain):
    i = cuda.grid(1)
    if i < data.size:
        data[i] = data[i] * gain + 0.001 * i


datasets = [(cuda.to_device(row), cuda.stream()) for row in random(64, 400)]


def one_round(_):
    for data, stream in datasets:
        for _ in range(100):
            advance[1, 400, stream](data, 0.99999)
    cuda.synchronize()


measure(one_round, 20, lambda: np.stack([data.copy_to_host() for data, _ in datasets]))
