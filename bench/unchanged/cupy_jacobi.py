"""Jacobi's iteration, on slices."""

import cupy as cp

from program import measure, random

u, f = cp.asarray(random(256, 256)), cp.asarray(random(254, 254))


def step(u, f):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] + f)


measure(lambda _: step(u, f), 10_000, u.get)
