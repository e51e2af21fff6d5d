"""200 uploads of 4 MB, 200 kernels of one block and about 10 ms, and 200 downloads, all on the default stream."""

import hashlib
import time

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import compiler, gpuarray

SIZE = 1 << 20

churn = compiler.SourceModule("""
    __global__ void churn(float* data, int n) {
      for (int i = threadIdx.x; i < n; i += blockDim.x) {
        for (int turn = 0; turn < 180; ++turn) data[i] = data[i] * 0.999f + 0.001f;
      }
    }""").get_function("churn")
generator = np.random.default_rng(0)
arrays = [generator.standard_normal(SIZE, np.float32) for _ in range(200)]

start = time.perf_counter()
on_gpu = [gpuarray.to_gpu(array) for array in arrays]
for data in on_gpu:
    churn(data, np.int32(SIZE), block=(64, 1, 1), grid=(1, 1))
results = [data.get() for data in on_gpu]
seconds = time.perf_counter() - start
print(hashlib.sha256(np.stack(results)[:, ::97].tobytes()).hexdigest()[:16], seconds)
