"""64 datasets on streams of their own, each with 100 tiny kernels a round."""

import numpy as np
import pycuda.autoinit
from pycuda import compiler, driver, gpuarray

from program import measure, random

advance = compiler.SourceModule("""
    __global__ void advance(float* data, int n, float gain) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) data[i] = data[i] * gain + 0.001f * i;
    }""").get_function("advance")
datasets = [(gpuarray.to_gpu(row), driver.Stream()) for row in random(64, 400)]


def one_round(_):
    for data, stream in datasets:
        for _ in range(100):
            advance(data, np.int32(400), np.float32(0.99999), block=(400, 1, 1), grid=(1, 1), stream=stream)
    pycuda.autoinit.context.synchronize()


measure(one_round, 30, lambda: np.stack([data.get() for data, _ in datasets]))
