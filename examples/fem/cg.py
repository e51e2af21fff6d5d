"""Preconditioned conjugate gradients across ranks, with each iteration a plan."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

import abreast as ab

SOURCE = Path(__file__).with_name("cg.cu")
STRETCH = 10  # iterations in one graph
BETWEEN_REPORTS = 1000


def shape_for(count: int) -> tuple[int, int]:
    """A grid and a block. The CPU device is faster with few threads."""
    device = ab.device_info()
    block, most = (256, 8 * device.sms) if device.is_gpu else (32, device.sms)
    return min(max(1, -(-count // block)), most), block


def in_slices(rows: sparse.csr_array) -> tuple[ab.Array, ab.Array, ab.Array]:
    """Each 32 rows are padded to the longest of them. Gives where each slice starts, the columns and the values."""
    lengths = np.diff(rows.indptr)
    widths = np.pad(lengths, (0, -len(lengths) % 32)).reshape(-1, 32).max(axis=1, initial=0)
    slices = np.concatenate([[0], np.cumsum(32 * widths.astype(np.int64))])
    row = np.arange(len(lengths))
    places = np.repeat(slices[row // 32] + row % 32 - 32 * rows.indptr[:-1].astype(np.int64), lengths)
    places += np.arange(0, 32 * rows.nnz, 32)
    columns, values = np.zeros(slices[-1], np.int32), np.zeros(slices[-1])
    columns[places], values[places] = rows.indices, rows.data
    return ab.array(slices), ab.array(columns), ab.array(values)


class Solver:
    """`matrix` has this rank's rows. The first `interior` of them have no ghost's column.

    Scaling the matrix on both sides does what its diagonal would do as a preconditioner, at no cost an iteration.
    """

    def __init__(self, halo: ab.Halo, matrix: sparse.csr_array, load: np.ndarray, interior: int) -> None:
        multiply, step, turn, roll = ab.kernels(SOURCE, ["multiply", "step", "turn", "roll"])
        owned, with_ghosts = matrix.shape
        shared = ab.array(np.pad(matrix.diagonal() ** -0.5, (0, with_ghosts - owned)))
        halo.update(shared)
        scales = shared.numpy()
        self.scales = scales[:owned]
        matrix = matrix.copy()
        matrix.data *= np.repeat(self.scales, np.diff(matrix.indptr)) * scales[matrix.indices]
        inside, outside = in_slices(matrix[:interior]), in_slices(matrix[interior:])

        self.scaled_u, r, q, p = ab.zeros(owned), ab.array(self.scales * load), ab.zeros(owned), ab.zeros(with_ghosts)
        self.rr, next_rr, pq = ab.zeros(1), ab.zeros(1), ab.zeros(2)
        self.done, self.enough = ab.zeros(1, bool), ab.zeros(1)
        with ab.record() as self.iteration:
            halo.update(p)
            # This one takes only the owned part of p, so it runs during the exchange. The next waits for the ghosts.
            multiply[shape_for(interior)](q[:interior], pq[:1], p[:owned], *inside, 0, interior, name="interior rows")
            if edge := owned - interior:
                multiply[shape_for(edge)](q[interior:], pq[1:], p, *outside, interior, edge, name="edge rows")
            halo.sum(pq)
            step[shape_for(owned)](r, next_rr, q, self.rr, pq, owned)
            halo.sum(next_rr)
            turn[shape_for(owned)](self.scaled_u, p[:owned], r, self.rr, next_rr, pq, owned)
            roll[1, 1](self.rr, next_rr, pq, self.done, self.enough)
        # Where the GPU cannot loop by itself, the host reads `done` after each run.
        with ab.record() as self.stretch:
            self.iteration.run(times=STRETCH)
        self.iteration.run()  # with p = 0, this only sets the first direction

    @property
    def u(self) -> np.ndarray:
        return self.scales * self.scaled_u.numpy()

    def solve(self, tolerance: float, most: int, progress: Callable[[int, float], None]) -> bool:
        """Returns whether the residual fell by `tolerance`."""
        first, done = self.rr.numpy()[0], 0
        self.enough[:] = tolerance**2 * first
        while done < most:
            runs = math.ceil(min(most - done, BETWEEN_REPORTS) / STRETCH)
            done += STRETCH * self.stretch.run(times=runs, until=self.done).result()
            residual = math.sqrt(self.rr.numpy()[0] / first) if first else 0
            progress(done, residual)
            if self.done.numpy()[0]:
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
