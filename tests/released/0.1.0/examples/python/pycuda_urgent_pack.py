"""PyCUDA: a solver packs its boundary for a neighbour while the main kernel runs. The pack must not wait for it.

PyCUDA has no stream priorities, so on a second stream the pack still comes last.
"""

import time

import numpy as np
import pycuda.autoprimaryctx
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

import abreast as ab

module = SourceModule("""
__global__ void relax(float* next, const float* now) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = now[i];
  for (int round = 0; round < 20000; ++round) value = 0.5f * value + 1;
  next[i] = value;
}
__global__ void pack(float* message, const float* now) { message[threadIdx.x] = now[1000 * threadIdx.x]; }
""")
BLOCKS = 256 * ab.device_info().sms
values = np.random.default_rng(0).random(BLOCKS * 256, np.float32)
now, later, message = gpuarray.to_gpu(values), gpuarray.empty(values.size, np.float32), gpuarray.empty(64, np.float32)
relax, pack = module.get_function("relax"), module.get_function("pack")
main_stream, pack_stream = cuda.Stream(), cuda.Stream()


def plain():
    relax(later, now, block=(256, 1, 1), grid=(BLOCKS, 1), stream=main_stream)
    pack(message, now, block=(64, 1, 1), stream=pack_stream)
    pack_stream.synchronize()


our_relax, our_pack = ab.kernel(relax, reads=[1]), ab.kernel(pack, reads=[1])


def with_abreast():
    # In one scope, since outside it tasks on PyCUDA's arrays run in turn.
    with ab.concurrent():
        our_relax[BLOCKS, 256](later, now)
        ab.flush()  # the main kernel is running when the pack arrives
        with ab.urgent():
            our_pack[1, 64](message, now).wait()


def report(name, step):
    seconds = []
    for _ in range(10):
        message.fill(0)
        later.fill(0)
        pycuda.autoprimaryctx.context.synchronize()
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
        np.testing.assert_array_equal(message.get(), values[:64_000:1000])
        np.testing.assert_allclose(later.get(), 2)
    print(f"{name:>30}: right, and the message is ready after {1e6 * np.median(seconds):5.0f} us")


report("plain", plain)
report("urgent", with_abreast)
with ab.reserve(2) as reservation:
    report(f"urgent, {reservation.sms} SMs reserved", with_abreast)
