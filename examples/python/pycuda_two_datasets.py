"""PyCUDA: two datasets of 400 floats, each doubled 100 times. On two streams, the kernels are too short to overlap."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from compare import compare
from pycuda import gpuarray
from pycuda.compiler import SourceModule

import abreast as ab

SOURCE = "__global__ void twice(float* d) { d[threadIdx.x] *= 2; }"
values = np.random.default_rng(0).random((2, 400), np.float32)
datasets = [gpuarray.to_gpu(row) for row in values]


def reset():
    for dataset, row in zip(datasets, values, strict=True):
        dataset.set(row)


function = SourceModule(SOURCE).get_function("twice")
streams = [cuda.Stream() for _ in datasets]


def plain():
    reset()
    for _ in range(100):
        for dataset, stream in zip(datasets, streams, strict=True):
            function(dataset, block=(400, 1, 1), stream=stream)
    return [dataset.get() for dataset in datasets]


twice = ab.kernel(function)


def with_abreast():
    reset()
    with ab.concurrent():
        for _ in range(100):
            for dataset in datasets:
                twice[1, 400](dataset)
    return [dataset.get() for dataset in datasets]


compare(values * 2.0**100, plain=plain, with_abreast=with_abreast)
