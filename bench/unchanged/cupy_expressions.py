"""A stencil on slices."""

import cupy as cp

from program import measure, random

u = cp.asarray(random(128, 128))


def step(n):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) + n


measure(step, 6000, u.get)
