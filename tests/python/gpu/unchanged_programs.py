"""Programs with nothing of abreast in them. Each is a step, a count, and a function that downloads its results.

`python unchanged_programs.py NAME` prints the results' digest.
"""

import hashlib
import os
import sys

import numpy as np

ADVANCE = 'extern "C" __global__ void advance(float* d, int n) { d[threadIdx.x] = d[threadIdx.x] * 0.99f + n; }'


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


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


def pycuda_arguments():
    import pycuda.autoinit  # noqa: F401
    from pycuda import compiler, driver, gpuarray

    blend = compiler.SourceModule("""
        __global__ void blend(char c, float* d, short s, double x, float* e, unsigned long long u) {
          d[threadIdx.x] = fmaf(d[threadIdx.x], 0.5f, c + s + e[blockIdx.y] + float(x) + u % 7);
        }""").get_function("blend")
    data = [(gpuarray.zeros(256, np.float32), stream) for stream in (None, driver.Stream(), driver.Stream())]
    table, other = gpuarray.to_gpu(random(8)), gpuarray.to_gpu(random(8) + 1)
    failures = []

    def step(n):
        if n % 100 == 50:
            table.gpudata, other.gpudata = other.gpudata, table.gpudata
        for array, stream in data:
            given = [table, table.gpudata, table[n % 4 :], driver.In(random(8))][n % 50 % 4 if n % 50 < 4 else 0]
            numbers = np.int8(n % 100 - 50), np.int16(-n), np.float64(n / 3), np.uint64(2**63 * (n % 9 == 0) + n)
            arguments = numbers[0], array, numbers[1], numbers[2], given, numbers[3]
            try:
                blend(*arguments, block=(256, 1, 1), grid=(n % 64 != 63, 1) if n % 32 == 31 else (1,), stream=stream)
                blend(*arguments, block=(256, 1, 1), grid=(int(n % 77 != 76), 1), shared=n % 2 * 16, stream=stream)
            except driver.Error as error:
                failures.append(str(error))
        if n % 50 < 4 or n % 50 == 49:
            driver.Context.synchronize()

    def results():
        print(len(failures), set(failures))
        return np.stack([array.get() for array, _ in data])

    return step, 2000, results


def numba_arguments():
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it
    from numba import cuda

    @cuda.jit
    def blend(d, x, flag):
        i, j = cuda.grid(2)
        if i < d.shape[0] and j < d.shape[1]:
            d[i, j] = d[i, j] * 0.5 + (x if flag else -x)

    declared = cuda.jit("void(float32[:, :], int16, boolean)")(blend.py_func)
    rows = cuda.to_device(random(16, 24))
    columns = cuda.to_device(np.asfortranarray(random(16, 24), np.float64))
    host = random(4, 4)
    stream = cuda.stream()
    failures = []

    def step(n):
        for array in (rows, columns, rows[1::2, 3:], host if n % 100 == 0 else rows):
            blend[(2, 3), (8, 8)](array, [n, n / 7, np.float32(n), np.uint8(n % 256)][n // 10 % 4], n % 3 == 0)
        declared[(2, 3), (8, 8), stream](rows, n * 100, np.bool_(n % 2))
        try:
            blend[1, (8, 8), 0, 2**20 * (n % 90 == 89)](rows, n, True)
        except Exception as error:
            failures.append(type(error).__name__)
        if n == 500:
            blend.recompile()

    def results():
        print(len(failures), set(failures))
        return np.concatenate([rows.copy_to_host().ravel(), columns.copy_to_host().ravel(), host.ravel()])

    return step, 1000, results


def triton_kernel():
    import torch
    import triton

    global tl
    import triton.language as tl

    @triton.jit
    def advance(data, n, size: tl.constexpr):
        at = data + tl.arange(0, size)
        tl.store(at, tl.load(at) * 0.5 + n)

    x = torch.zeros(256, device="cuda")
    return lambda n: advance[(1,)](x, float(n), 256), 3000, lambda: x.cpu().numpy()


def jax_steps():
    import jax
    import jax.numpy as jnp

    state = [jnp.asarray(random(64, 64))]
    advance = jax.jit(lambda x, n: jnp.tanh(x @ x.T / 64) + jnp.sin(x + n))
    assert state[0].device.platform == "gpu"

    def step(n):
        state[0] = jnp.cos(advance(state[0], n)) * 0.9

    return step, 1000, lambda: np.asarray(state[0])


def nccl_sums():
    import torch
    from torch import distributed

    # Two ranks can share a GPU if they seem to be on two hosts.
    rank = int(os.fork() == 0)
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    distributed.init_process_group("nccl", f"file://{os.environ['MEETING_FILE']}", rank=rank, world_size=2)
    x = torch.full((256,), 1.0 + rank, device="cuda")

    def step(n):
        for _ in range(20):
            x.add_(n + rank).sin_()
        distributed.all_reduce(x)

    def results():
        downloaded = x.cpu().numpy()
        distributed.destroy_process_group()
        assert os._exit(0) if rank else os.wait()[1] == 0
        return downloaded

    return step, 100, results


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
    for n in range(steps):
        step(n)
    print(hashlib.sha256(results().tobytes()).hexdigest())
