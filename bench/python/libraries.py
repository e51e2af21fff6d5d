"""The same tiny kernel in CuPy, PyCUDA and Numba, each with its own loop over streams."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

DATASETS, STEPS, SIZE = 64, 100, 400
SOURCE = 'extern "C" __global__ void step(unsigned* d) { d[threadIdx.x] = 3 * d[threadIdx.x] + 1; }'


@dataclass
class Library:
    name: str
    kernel: Any
    arrays: list[Any]
    synchronize: Callable[[], object]
    loops: dict[str, Callable[[], None]]


def cupy() -> Library:
    import cupy as cp

    kernel = cp.RawKernel(SOURCE, "step")
    arrays = [cp.zeros(SIZE, np.uint32) for _ in range(DATASETS)]
    work = [((array,), cp.cuda.Stream(non_blocking=True)) for array in arrays]

    def loop() -> None:
        for _ in range(STEPS):
            for arguments, stream in work:
                kernel((1,), (SIZE,), arguments, stream=stream)

    return Library("CuPy", kernel, arrays, cp.cuda.runtime.deviceSynchronize, {"a stream each": loop})


def pycuda() -> Library:
    import pycuda.autoprimaryctx
    from pycuda import compiler, driver, gpuarray

    function = compiler.SourceModule(SOURCE, no_extern_c=True).get_function("step").prepare("P")
    arrays = [gpuarray.empty(SIZE, np.uint32) for _ in range(DATASETS)]
    work = [(array, driver.Stream()) for array in arrays]

    def loop() -> None:
        for _ in range(STEPS):
            for array, stream in work:
                function(array, block=(SIZE, 1, 1), stream=stream)

    def prepared_loop() -> None:
        for _ in range(STEPS):
            for array, stream in work:
                function.prepared_async_call((1, 1), (SIZE, 1, 1), stream, array.gpudata)

    loops = {"a stream each": loop, "a stream each, prepared": prepared_loop}
    return Library("PyCUDA", function, arrays, pycuda.autoprimaryctx.context.synchronize, loops)


def numba() -> Library:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it, and NumPy 2.5 has dropped it
    warnings.filterwarnings("ignore", ".*Grid size")
    from numba import cuda

    @cuda.jit
    def step(d: Any) -> None:
        d[cuda.threadIdx.x] = 3 * d[cuda.threadIdx.x] + 1

    arrays = [cuda.device_array(SIZE, np.uint32) for _ in range(DATASETS)]
    work = [(array, cuda.stream()) for array in arrays]

    def loop() -> None:
        for _ in range(STEPS):
            for array, stream in work:
                step[1, SIZE, stream](array)

    return Library("Numba", step, arrays, cuda.synchronize, {"a stream each": loop})
