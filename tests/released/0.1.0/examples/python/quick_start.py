import numpy as np

import abreast as ab

twice = ab.kernel("__global__ void twice(float* d) { d[threadIdx.x] *= 2; }")
data = [ab.array(np.ones(400, np.float32)) for _ in range(64)]

with ab.concurrent():  # holds launches back, to reorder and batch them
    for _ in range(100):
        for d in data:
            twice[1, 400](d)

print(data[0].numpy()[0])  # waits for this array alone
print(ab.counters().batched_launches, "launches became", ab.counters().batches)
