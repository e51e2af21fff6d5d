"""64 independent launches that share something, which only their PTX shows to be read."""

import timeit
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from table import Contender, Table

import abreast as ab

LAUNCHES, THREADS = 64, 128
BATCHED = LAUNCHES, 0, 0

TABLES = """
#define VALUES {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
static __device__ const unsigned fixed[16] = VALUES;
__constant__ unsigned settable[16] = VALUES;

template <class Term>
__device__ void stir(unsigned* out, unsigned seed, int rounds, Term term) {
  unsigned x = seed + threadIdx.x;
  for (int round = 0; round < rounds; ++round) x = (x ^ x >> 15) * 2654435761U + term((round + seed) % 16);
  out[threadIdx.x] = x;
}
__global__ void none(unsigned* out, unsigned seed, int rounds) {
  stir(out, seed, rounds, [](unsigned i) { return i; });
}
__global__ void with_const(unsigned* out, unsigned seed, int rounds) {
  stir(out, seed, rounds, [](unsigned i) { return fixed[i]; });
}
__global__ void with_constant(unsigned* out, unsigned seed, int rounds) {
  stir(out, seed, rounds, [](unsigned i) { return settable[i]; });
}"""

MONTE_CARLO = """
#include <curand_kernel.h>
extern "C" __global__ void price(float* out, float volatility, int steps) {
  curandState state;
  curand_init(1234, threadIdx.x, 0, &state);
  float value = 100;
  for (int step = 0; step < steps; ++step) value *= 1 + volatility * curand_normal(&state);
  out[threadIdx.x] = fmaxf(value - 100, 0);
}"""


def sweeping(name: str, launch: Callable[[int, Any], object], outs: list[Any], expected: Any) -> Contender:
    def run() -> None:
        with ab.concurrent():
            for number, out in enumerate(outs):
                launch(number, out)
        ab.wait()

    return checked(name, run, outs, expected, BATCHED)


def checked(
    name: str, run: Callable[[], None], outs: list[Any], expected: Any, path: tuple[int, int, int]
) -> Contender:
    def reset() -> None:
        for out in outs:
            ab.zero(out)
        ab.wait()

    return Contender(name, run, reset, lambda: np.array_equal([ab.array(out).numpy() for out in outs], expected), path)


def shared_input(table: Table) -> None:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it, and NumPy 2.5 has dropped it
    warnings.filterwarnings("ignore", ".*Grid size")
    from numba import cuda

    @cuda.jit
    def weigh(source: Any, out: Any, weight: Any) -> None:
        total = 0
        for at in range(cuda.threadIdx.x, source.size, cuda.blockDim.x):
            total += weight * source[at]
        out[cuda.threadIdx.x] = total

    values = np.arange(2000 * THREADS)
    source, outs = ab.array(values), [ab.empty(THREADS, np.int64) for _ in range(LAUNCHES)]
    expected = np.outer(np.arange(LAUNCHES), values.reshape(-1, THREADS).sum(0))
    kernels = {"declared as read": ab.kernel(weigh, reads=[0]), "not declared": ab.kernel(weigh)}
    row = "64 Numba launches with a shared input"
    table.time(
        row,
        [
            sweeping(name, lambda number, out, k=kernel: k[1, THREADS](source, out, number), outs, expected)
            for name, kernel in kernels.items()
        ],
    )
    table.expect(row, "not declared", "declared as read", speed=1 / 1.1)


def stirring(name: str, kernel: ab.Kernel, outs: list[Any]) -> Contender:
    """Reading a table makes a round longer, so each kernel gets the rounds that take it 100 us when it runs alone."""
    trial = 1_000_000
    seconds = min(timeit.repeat(lambda: kernel[1, THREADS](outs[0], 0, trial).wait(), number=1, repeat=3))
    rounds, seeds = round(trial * 100e-6 / seconds), np.arange(LAUNCHES, dtype=np.uint32)[:, None]
    expected = seeds + np.arange(THREADS, dtype=np.uint32)
    for turn in range(rounds):
        expected = (expected ^ expected >> 15) * np.uint32(2654435761) + (seeds + turn) % 16
    return sweeping(name, lambda seed, out: kernel[1, THREADS](out, seed, rounds), outs, expected)


def tables(table: Table) -> None:
    outs, row = [ab.empty(THREADS, np.uint32) for _ in range(LAUNCHES)], "64 launches of 100 us"
    names = {"no table": "none", "a const table": "with_const", "a __constant__ table": "with_constant"}
    table.time(row, [stirring(name, ab.kernel(TABLES, kernel), outs) for name, kernel in names.items()])
    for name in list(names)[1:]:
        table.expect(row, name, "no table", speed=1 / 1.2)


def monte_carlo(table: Table) -> None:
    import cupy as cp

    raw, steps = cp.RawKernel(MONTE_CARLO, "price"), np.int32(1000)
    volatilities = np.linspace(0.001, 0.02, LAUNCHES, dtype=np.float32)
    outs = [cp.zeros(THREADS, np.float32) for _ in volatilities]
    streams = [cp.cuda.Stream(non_blocking=True) for _ in outs]
    cp.cuda.runtime.deviceSynchronize()

    def on_streams() -> None:
        for out, volatility, stream in zip(outs, volatilities, streams, strict=True):
            raw((1,), (THREADS,), (out, volatility, steps), stream=stream)
        cp.cuda.runtime.deviceSynchronize()

    def only_one() -> None:
        raw((1,), (THREADS,), (outs[0], volatilities[0], steps), stream=streams[0])
        streams[0].synchronize()

    on_streams()
    expected, kernel, row = [out.get() for out in outs], ab.kernel(raw), "a cuRAND sweep of 64 launches"
    table.time(
        row,
        [
            checked("CuPy, one launch alone", only_one, outs[:1], expected[:1], (0, 0, 0)),
            checked("CuPy, a stream each", on_streams, outs, expected, (0, 0, 0)),
            sweeping("abreast scope", lambda at, out: kernel[1, THREADS](out, volatilities[at], steps), outs, expected),
        ],
    )
    table.expect(row, "abreast scope", "CuPy, a stream each", speed=2)
