"""Heat on a plate of 256 x 256, whose edge follows the time."""

import math

from numba import cuda

from program import measure, random


@cuda.jit
def diffuse(u, v, rate):
    y, x = cuda.grid(2)
    if 0 < x < u.shape[0] - 1 and 0 < y < u.shape[1] - 1:
        v[x, y] = u[x, y] + rate * (u[x - 1, y] + u[x + 1, y] + u[x, y - 1] + u[x, y + 1] - 4 * u[x, y])


@cuda.jit
def heat_the_edge(v, time):
    x = cuda.grid(1)
    v[0, x] = math.sin(time + 0.01 * x)


plates = [cuda.to_device(random(256, 256)) for _ in range(2)]


def step(n):
    u, v = plates[n % 2], plates[1 - n % 2]
    diffuse[(16, 16), (16, 16)](u, v, 0.2)
    heat_the_edge[1, 256](v, n * 0.001)


measure(step, 20_000, plates[0].copy_to_host)
