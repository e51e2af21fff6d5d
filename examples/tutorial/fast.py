import time

import cupy as cp

import abreast as ab

u = cp.zeros((128, 128))
u[0] = 1  # the hot edge
done = cp.zeros((), bool)


@ab.replay
def step(u, done):
    new = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    change = abs(new - u[1:-1, 1:-1]).max()
    u[1:-1, 1:-1] = new
    cp.less(change, 1e-6, out=done)


start = time.perf_counter()
steps = step.repeat(100_000, u, done, until=done)
print(f"{steps} steps; the centre is {u[64, 64]:.12f}; {time.perf_counter() - start:.2f} s")
