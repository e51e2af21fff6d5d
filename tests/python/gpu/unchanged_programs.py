"""Programs with nothing of abreast in them. Each is a step and a function that downloads its results.

`python unchanged_programs.py NAME` prints the results' digest, and the seconds that the steps took.
"""

import hashlib
import sys
import time

import numpy as np

ADVANCE = 'extern "C" __global__ void advance(float* d, int n) { d[threadIdx.x] = d[threadIdx.x] * 0.99f + n; }'


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def cupy_expressions():
    import cupy as cp

    u = cp.asarray(random(128, 128))

    def step(n):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) + n

    return step, 3000, u.get


def cupy_libraries():
    import cupy as cp
    import cupyx.scipy.sparse

    dense = cp.asarray(random(64, 64) + 64 * np.eye(64, dtype=np.float32))
    sparse = cupyx.scipy.sparse.csr_matrix(cp.eye(64, k=1, dtype=np.float32))
    x = cp.asarray(random(64))

    def step(_):
        y = cp.linalg.solve(dense, sparse @ (dense @ x) + x)
        x[:] = cp.sin(cp.fft.irfft(cp.fft.rfft(y) * 0.9) + 1)

    return step, 1000, x.get


def cupy_streams_and_events():
    import cupy as cp

    advance = cp.RawKernel(ADVANCE, "advance")
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(4)]
    data, copy = cp.zeros(256, np.float32), cp.zeros(256, np.float32)
    done = cp.cuda.Event(disable_timing=True)
    cp.cuda.Device().synchronize()

    def step(n):
        with streams[n % 4] as stream:
            stream.wait_event(done)
            advance((1,), (256,), (data, np.int32(n)))
            copy.data.copy_from_async(data.data, data.nbytes, stream)
            done.record(stream)

    def results():
        done.synchronize()
        return copy.get()

    return step, 10000, results


def pycuda_streams():
    import pycuda.autoinit  # noqa: F401
    from pycuda import compiler, driver, gpuarray

    advance = compiler.SourceModule(ADVANCE, no_extern_c=True).get_function("advance")
    data = [(gpuarray.zeros(256, np.float32), driver.Stream()) for _ in range(64)]

    def step(n):
        for array, stream in data:
            advance(array, np.int32(n), block=(256, 1, 1), grid=(1, 1), stream=stream)

    return step, 300, lambda: np.stack([array.get() for array, _ in data])


def numba_loop():
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it
    from numba import cuda

    @cuda.jit
    def advance(d, n):
        d[cuda.grid(1)] = d[cuda.grid(1)] * 0.99 + n

    data = cuda.to_device(random(65536))
    return lambda n: advance[256, 256](data, n), 10000, data.copy_to_host


def torch_training():
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(), nn.Linear(288, 4)).cuda()
    optimiser = torch.optim.Adam(model.parameters())
    x = torch.randn(16, 3, 8, 8, device="cuda")

    def step(_):
        optimiser.zero_grad()
        model(x).square().mean().backward()
        optimiser.step()

    return step, 600, lambda: model[0].weight.detach().cpu().numpy()


def torch_with_its_own_graph():
    import torch

    x = torch.zeros(256, device="cuda")
    graph = torch.cuda.CUDAGraph()

    def step(n):
        for _ in range(20):
            x.add_(n).sin_()
        if n == 100:
            with torch.cuda.graph(graph):
                x.mul_(0.5).cos_()
        if n >= 100:
            graph.replay()

    return step, 1000, lambda: x.cpu().numpy()


if __name__ == "__main__":
    step, steps, results = globals()[sys.argv[1]]()
    step(0)
    results()
    start = time.perf_counter()
    for n in range(1, steps):
        step(n)
    digest = hashlib.sha256(results().tobytes()).hexdigest()
    print(digest, time.perf_counter() - start)
