"""../unchanged/cupy_jacobi.py as a hand-captured graph, with a pool of its own for its temporaries."""

import cupy as cp

from program import measure, random

u, f = cp.asarray(random(256, 256)), cp.asarray(random(254, 254))
stream, pool, graphs = cp.cuda.Stream(), cp.cuda.MemoryPool(), []


def sweep():
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] + f)


def step(n):
    if n < 2:
        with stream, cp.cuda.using_allocator(pool.malloc):
            if n == 0:
                return sweep()
            stream.begin_capture()
            sweep()
            graphs.append(stream.end_capture())
    return graphs[0].launch(stream)


measure(step, 10_000, u.get)
