"""What each release stores. Later releases read those files, and write the same again to compare."""

import numpy as np

import abreast as ab

ROWS = np.array([[1, 2, 4], [2, 7, 1], [3, 3, 9], [6, 0, 2], [8, 5, 5]], float) + 1000
TABLES = {"real": ROWS, "complex": ROWS[:, :2] + 1j * ROWS[:, 1:], "named": ROWS, "empty": ROWS[:0]}


def as_given(name, rows):
    import pandas as pd

    return pd.DataFrame(rows, columns=list("abc")) if name == "named" else rows


def covariances():
    return {
        name: ab.Covariance().update(as_given(name, rows)) if len(rows) else ab.Covariance()
        for name, rows in TABLES.items()
    }


def save_trace(path):
    bump = ab.kernel("__global__ void bump(double* d) { *d += 1; }")
    with ab.profile() as profile:
        data = ab.array([1.0])
        bump[1, 1](data)
        bump[1, 1](data).wait()
        data.numpy()
    profile.save(path)
