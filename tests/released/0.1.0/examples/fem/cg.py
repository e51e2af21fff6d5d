"""Preconditioned conjugate gradients across ranks, with each iteration a plan."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

import abreast as ab

SOURCE = Path(__file__).with_name("cg.cu")


def shape_for(count: int) -> tuple[int, int]:
    """A grid and a block. The CPU device is faster with few threads."""
    device = ab.device_info()
    block, most = (256, 8 * device.sms) if device.is_gpu else (32, device.sms)
    return min(max(1, -(-count // block)), most), block


class Solver:
    """`matrix` has this rank's rows. The first `interior` of them have no ghost's column."""

    def __init__(self, halo: ab.Halo, matrix: sparse.csr_array, load: np.ndarray, interior: int) -> None:
        multiply, step, turn, roll = ab.kernels(SOURCE, ["multiply", "step", "turn", "roll"])
        owned, with_ghosts = matrix.shape
        csr = ab.array(matrix.indptr, np.int32), ab.array(matrix.indices, np.int32), ab.array(matrix.data)
        u, r, q, d = ab.zeros(owned), ab.array(load), ab.zeros(owned), ab.array(matrix.diagonal())
        p = ab.zeros(with_ghosts)
        rz, next_rz, pq = ab.zeros(1), ab.zeros(1), ab.zeros(2)

        with ab.record() as self.iteration:
            halo.update(p)
            # This one takes only the owned part of p, so it runs during the exchange. The next waits for the ghosts.
            multiply[shape_for(interior)](q[:interior], pq[:1], p[:owned], *csr, 0, interior, name="interior rows")
            if edge := owned - interior:
                multiply[shape_for(edge)](q[interior:], pq[1:], p, *csr, interior, edge, name="edge rows")
            halo.sum(pq)
            step[shape_for(owned)](u, r, next_rz, p[:owned], q, d, rz, pq, owned)
            halo.sum(next_rz)
            turn[shape_for(owned)](p[:owned], r, d, rz, next_rz, owned)
            roll[1, 1](rz, next_rz, pq)

        self.u, self.rz = u, rz
        self.iteration.run()  # with p = 0, this only sets the first direction

    def solve(self, tolerance: float, most: int, progress: Callable[[int, float], None]) -> bool:
        """Returns whether the residual fell by `tolerance`. Reading it waits, so that is done every 25 iterations."""
        first = self.rz.numpy()[0]
        for done in range(25, most + 25, 25):
            for _ in range(25):
                self.iteration.run()
            residual = math.sqrt(self.rz.numpy()[0] / first) if first else 0
            progress(done, residual)
            if not residual > tolerance:
                return not math.isnan(residual)
        return False

    def time_exchanges(self, iterations: int = 10) -> tuple[float, float]:
        """Runs more iterations. Gives an exchange's microseconds, and how many of them the interior rows covered."""
        with contextlib.ExitStack() as stack:
            profile = None
            with contextlib.suppress(ab.DeviceError, ab.StateError):  # no CUPTI, or a profiler has it
                profile = stack.enter_context(ab.profile())
            for _ in range(iterations):
                self.iteration.run()
        if profile is None:
            ab.wait()
            return math.nan, math.nan
        names = "halo pack", "halo unpack", "interior rows"
        total = hidden = 0.0
        for pack, unpack, rows in zip(
            *([task for task in profile.tasks if task.name == name] for name in names), strict=False
        ):
            total += unpack.end_us - pack.start_us
            hidden += max(0, min(unpack.end_us, rows.end_us) - max(pack.start_us, rows.start_us))
        return total / iterations, hidden / iterations
