"""Counts how many of the addresses that real kernels take are settled by their PTX. It needs nvcc."""

import collections
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import abreast as ab

CURAND = """
#include <curand_kernel.h>
template <class State> __global__ void seed(State* states) { curand_init(1, threadIdx.x, 0, states + threadIdx.x); }
template <class State> __global__ void draw(State* states, const float* scale, float* out) {
  State own = states[threadIdx.x];
  out[threadIdx.x] = *scale * curand_normal(&own) + curand_uniform(&own) + curand_poisson(&own, 3.0);
  states[threadIdx.x] = own;
}
template <class State> void use() { seed<State><<<1, 1>>>(nullptr); draw<State><<<1, 1>>>(nullptr, nullptr, nullptr); }
void all() { use<curandStateXORWOW>(); use<curandStateMRG32k3a>(); use<curandStatePhilox4_32_10_t>(); }"""

CUB = """
#include <cub/cub.cuh>
void all(void* room, size_t bytes, float* in, float* out, int* counts, int n) {
  cub::DeviceReduce::Sum(room, bytes, in, out, n);
  cub::DeviceScan::InclusiveSum(room, bytes, in, out, n);
  cub::DeviceRadixSort::SortKeys(room, bytes, in, out, n);
  cub::DeviceSelect::Unique(room, bytes, in, out, counts, n);
  cub::DeviceHistogram::HistogramEven(room, bytes, in, counts, 17, 0.0F, 1.0F, n);
}"""


def by_nvcc(source: str, folder: Path) -> Iterator[ab.Kernel]:
    (folder / "kernels.cu").write_text(source)
    subprocess.run(["nvcc", "-ptx", "-arch=native", "kernels.cu"], cwd=folder, check=True)
    text = (folder / "kernels.ptx").read_text()
    return (ab.kernel(text, symbol) for symbol in re.findall(r"\.entry (\w+)", text))


def by_cupy(folder: Path) -> Iterator[ab.Kernel]:
    os.environ |= {"CUPY_CACHE_DIR": str(folder), "CUPY_CACHE_SAVE_CUDA_SOURCE": "1", "CUPY_ACCELERATORS": ""}
    import cupy as cp

    x = cp.arange(64.0).reshape(8, 8)
    order = cp.arange(8)
    x[order] = cp.where(x > 3, cp.sin(x.T) * x, x[::-1]).clip(0, 1) + x.sum(0) + x.max() + cp.cumsum(x, 1)
    cp.concatenate([x[order].astype(np.float32), cp.nonzero(x)[0][:8][None].astype(np.float32)]).argmax(1)
    for file in folder.glob("*.cu"):
        text = file.read_text()
        for name in re.findall(r'extern "C"\s+__global__\s+void\s+(\w+)', text):
            yield ab.kernel(cp.RawKernel(text, name))


def by_numba() -> Iterator[ab.Kernel]:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it, and NumPy 2.5 has dropped it
    warnings.filterwarnings("ignore", ".*Grid size")
    from numba import cuda

    def stencil(to: Any, source: Any) -> None:
        i, j = cuda.grid(2)
        if 0 < i < to.shape[0] - 1 and 0 < j < to.shape[1] - 1:
            to[i, j] = source[i - 1, j] + source[i + 1, j] + source[i, j - 1] + source[i, j + 1]

    def product(to: Any, left: Any, right: Any) -> None:
        i, j = cuda.grid(2)
        for k in range(left.shape[1]):
            to[i, j] += left[i, k] * right[k, j]

    def gather(to: Any, source: Any, places: Any) -> None:
        to[0, cuda.grid(1)] = source[0, int(places[0, cuda.grid(1)])]

    def histogram(counts: Any, values: Any) -> None:
        cuda.atomic.add(counts, (0, int(values[0, cuda.grid(1)])), 1)

    for function in (stencil, product, gather, histogram):
        kernel = ab.kernel(cuda.jit(function))
        kernel[1, 1](*[ab.zeros((4, 4)) for _ in range(function.__code__.co_argcount)])
        yield kernel


def by_triton() -> Iterator[ab.Kernel]:
    import torch
    import triton

    tl = globals()["tl"] = triton.language  # Triton looks for it there

    def add(to, left, right):  # noqa: ANN001, ANN202
        at = tl.arange(0, 256)
        tl.store(to + at, tl.load(left + at) + tl.load(right + at))

    def softmax(to, source):  # noqa: ANN001, ANN202
        powers = tl.exp(tl.load(source + tl.arange(0, 256)))
        tl.store(to + tl.arange(0, 256), powers / tl.sum(powers))

    def product(to, left, right):  # noqa: ANN001, ANN202
        at = 16 * tl.arange(0, 16)[:, None] + tl.arange(0, 16)[None, :]
        tl.store(to + at, tl.dot(tl.load(left + at), tl.load(right + at)))

    for function in (add, softmax, product):
        arrays = [torch.zeros(256, device="cuda") for _ in range(function.__code__.co_argcount)]
        yield ab.kernel(triton.jit(function)[(1,)](*arrays))


def report(library: str, kernels: Iterator[ab.Kernel]) -> None:
    found = [kernel.effects for kernel in kernels]
    uses = collections.Counter(use for effects in found for use in effects.arguments)
    loose = sum(effects.elsewhere != "unused" or effects.is_partial for effects in found)
    print(f"| {library} | {len(found)} | {uses['read']} | {uses['written']} | {uses['maybe written']} | {loose} |")


def main() -> None:
    os.environ["ABREAST_BATCH"] = "never"  # nothing needs a twin
    print("| PTX of | kernels | read | written | maybe written | reach elsewhere |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        report("CuPy", by_cupy(Path(scratch)))
        report("cuRAND", by_nvcc(CURAND, Path(scratch)))
        report("CUB", by_nvcc(CUB, Path(scratch)))
    report("Numba", by_numba())
    report("Triton", by_triton())


if __name__ == "__main__":
    main()
