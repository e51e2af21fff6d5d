"""What the Python programs in this folder share. None of them uses abreast."""

import hashlib
import time
from collections.abc import Callable

import numpy as np

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still uses it


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def measure(step: Callable[[int], object], steps: int, results: Callable[[], np.ndarray]) -> None:
    """Prints a digest of the results, and the seconds for all steps but the first, which compiles."""
    step(0)
    results()
    start = time.perf_counter()
    for n in range(1, steps):
        step(n)
    downloaded = results()
    seconds = time.perf_counter() - start
    print(hashlib.sha256(downloaded.tobytes()).hexdigest()[:16], seconds)
