import time

import cupy as cp

u = cp.zeros((128, 128))
u[0] = 1  # the hot edge


def step(u):
    new = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    change = abs(new - u[1:-1, 1:-1]).max()
    u[1:-1, 1:-1] = new
    return float(change)


start, steps = time.perf_counter(), 1
while step(u) >= 1e-6:
    steps += 1
print(f"{steps} steps; the centre is {u[64, 64]:.12f}; {time.perf_counter() - start:.2f} s")
