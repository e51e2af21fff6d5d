"""../unchanged/numba_heat.py as a graph of 100 steps. CuPy captures it, and the GPU counts the steps."""

import math

import cupy as cp
from numba import cuda

from program import measure, random


@cuda.jit
def diffuse(u, v, rate):
    y, x = cuda.grid(2)
    if 0 < x < u.shape[0] - 1 and 0 < y < u.shape[1] - 1:
        v[x, y] = u[x, y] + rate * (u[x - 1, y] + u[x + 1, y] + u[x, y - 1] + u[x, y + 1] - 4 * u[x, y])


@cuda.jit
def heat_the_edge(v, steps):
    x = cuda.grid(1)
    v[0, x] = math.sin(steps[x] * 0.001 + 0.01 * x)
    steps[x] += 1


plates = [cuda.to_device(random(256, 256)) for _ in range(2)]
steps, stream, graphs = cuda.to_device([0] * 256), cp.cuda.Stream(), []
theirs = cuda.external_stream(stream.ptr)


def launch_100():
    for n in range(100):
        diffuse[(16, 16), (16, 16), theirs](plates[n % 2], plates[1 - n % 2], 0.2)
        heat_the_edge[1, 256, theirs](plates[1 - n % 2], steps)


def hundred_steps(n):
    if n == 0:
        return launch_100()
    if n == 1:
        stream.begin_capture()
        launch_100()
        graphs.append(stream.end_capture())
    return graphs[0].launch(stream)


measure(hundred_steps, 200, plates[0].copy_to_host)
