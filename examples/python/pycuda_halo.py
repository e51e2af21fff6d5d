"""A PyCUDA heat solver across GPUs: mpirun -n 4 python pycuda_halo.py

The lines that it gained over a solver for one GPU are marked.
"""

import os

import numpy as np
from mpi4py import MPI

import abreast as ab

# pycuda.autoinit takes GPU 0 unless it is told otherwise.
os.environ.setdefault("CUDA_DEVICE", str(ab.local_gpu()))  # new

import pycuda.autoinit  # noqa: F401
from pycuda import compiler, gpuarray

SIZE, STEPS = 512, 200

module = compiler.SourceModule("""
    __global__ void heat(double* v, const double* u, int columns, int top, int bottom, int left, int right) {
      const int row = top + blockIdx.y * blockDim.y + threadIdx.y;
      const int column = left + blockIdx.x * blockDim.x + threadIdx.x;
      const int at = row * columns + column;
      if (row < bottom && column < right)
        v[at] = 0.2 * (u[at] + u[at - 1] + u[at + 1] + u[at - columns] + u[at + columns]);
    }""")
wave = np.sin(2 * np.pi * np.arange(SIZE) / SIZE)
whole = np.outer(wave, wave)

halo = ab.Halo.grid(MPI.COMM_WORLD, whole.shape, periodic=True)  # new
u, v = (ab.param(gpuarray.to_gpu(np.pad(whole[halo.place], 1))) for _ in range(2))  # new
heat = ab.kernel(module.get_function("heat"))  # new


def sweep(box: tuple[slice, ...], source: object) -> None:
    (top, bottom), (left, right) = ((each.start, each.stop) for each in box)
    grid = -(-(right - left) // 32), -(-(bottom - top) // 8)
    heat[grid, (32, 8)](ab.part(v, box), source, halo.shape[1], top, bottom, left, right)  # new


with ab.record() as step:  # new
    halo.update(u)  # new
    sweep(halo.interior, ab.part(u, halo.owned))  # new: it takes no ghost, so it runs during the exchange
    for edge in halo.edges:  # new
        sweep(edge, u)  # new

for _ in range(STEPS):
    step.run()  # new
    u.value, v.value = v.value, u.value

decay = (0.2 + 0.8 * np.cos(2 * np.pi / SIZE)) ** STEPS
np.testing.assert_allclose(u.value.get()[halo.owned], decay * whole[halo.place], atol=1e-12)
print(f"Rank {MPI.COMM_WORLD.rank} has the exact answer, on {ab.device_info().id}, through {halo.transport}.")
