"""Checks and times an example's versions."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import abreast as ab

# numba-cuda 0.30 still uses it, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)


def compare(expected: Any, **versions: Callable[[], Any]) -> None:
    """Each version returns its answer, on the host. The first is the baseline."""
    baseline = None
    for name, version in versions.items():
        seconds = []
        for run in range(15):
            before, start = ab.counters(), time.perf_counter()
            answer = version()
            seconds.append(time.perf_counter() - start)
            ran = ab.counters() - before
            np.testing.assert_allclose(answer, expected, rtol=1e-5, atol=1e-6, err_msg=f"{name}, run {run}")
        median = statistics.median(seconds[5:])
        baseline = baseline or median
        path = f"; {ran.batched_launches} launches in {ran.batches} batches, {ran.launches} alone"
        path += f", {ran.replays} graph replays"
        print(f"{name:>18}: right, in {1e3 * median:6.2f} ms, {baseline / median:4.1f}x{path if ran.tasks else ''}")
