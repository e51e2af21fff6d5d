import numpy as np
from mpi4py import MPI

import abreast as ab

comm = MPI.COMM_WORLD
left, right = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
halo = ab.Halo(comm, send={left: [0]}, receive={right: [100]})  # 100 owned nodes, and a ghost

slope = ab.kernel("__global__ void slope(double* y, const double* x) { int i = threadIdx.x; y[i] = x[i + 1] - x[i]; }")
x, y = ab.array(np.full(101, comm.rank, float)), ab.empty(100)

halo.update(x)
slope[1, 99](y[:99], x[:100])  # takes no ghost, so it runs during the exchange
slope[1, 1](y[99:], x[99:])  # waits for the ghost
assert y.numpy()[99] == right - comm.rank
