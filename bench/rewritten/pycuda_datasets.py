"""../unchanged/pycuda_datasets.py, batched by hand into one array, with a prepared call."""

import pycuda.autoinit
from pycuda import compiler, gpuarray

from program import measure, random

advance = compiler.SourceModule("""
    __global__ void advance(float* datasets, int n, float gain) {
      float* const data = datasets + blockIdx.x * n;
      const int i = threadIdx.x;
      if (i < n) data[i] = data[i] * gain + 0.001f * i;
    }""").get_function("advance")
advance.prepare("Pif")
datasets = gpuarray.to_gpu(random(64, 400))


def one_round(_):
    for _ in range(100):
        advance.prepared_call((64, 1), (400, 1, 1), datasets.gpudata, 400, 0.99999)
    pycuda.autoinit.context.synchronize()


measure(one_round, 30, datasets.get)
