"""../unchanged/pycuda_long_kernels.py, with its data in one pinned array from the start, and one launch."""

import hashlib
import time

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import compiler, driver, gpuarray

SIZE = 1 << 20

churn = compiler.SourceModule("""
    __global__ void churn(float* all, int n) {
      float* const data = all + blockIdx.x * n;
      for (int i = threadIdx.x; i < n; i += blockDim.x) {
        for (int turn = 0; turn < 180; ++turn) data[i] = data[i] * 0.999f + 0.001f;
      }
    }""").get_function("churn")
generator = np.random.default_rng(0)
arrays = driver.pagelocked_empty((200, SIZE), np.float32)
for array in arrays:
    generator.standard_normal(SIZE, np.float32, out=array)

start = time.perf_counter()
on_gpu = gpuarray.to_gpu(arrays)
churn(on_gpu, np.int32(SIZE), block=(64, 1, 1), grid=(200, 1))
on_gpu.get(arrays)
seconds = time.perf_counter() - start
print(hashlib.sha256(arrays[:, ::97].tobytes()).hexdigest()[:16], seconds)
