import numpy as np
import pytest

import abreast as ab


@pytest.fixture(params=["as usual", "kernels"])
def engine(request, monkeypatch):
    """Whether kernels do the work. On the CPU device, that is the GPU's path with Eigen in cuBLAS's place."""
    is_gpu, forced = ab.device_info().is_gpu, request.param == "kernels"
    if is_gpu and forced:
        pytest.skip("A GPU has only kernels.")
    monkeypatch.setattr(ab._cov, "force_kernels", forced)
    return is_gpu or forced


@pytest.fixture
def slow_float64(monkeypatch):
    """Either device then takes a GeForce card's path."""
    monkeypatch.setattr(ab._cov, "force_kernels", True)
    monkeypatch.setattr(ab._cov, "pretended_slowdown", 64)


@pytest.fixture(scope="session")
def error_of():
    """Against sums in long double, as a part of the two variables' spreads."""

    def error(result, rows, weights=None, divisor=None):
        rows = np.asarray(rows).astype(np.longdouble)
        weights = np.ones(len(rows), np.longdouble) if weights is None else weights.astype(np.longdouble)
        for _ in range(2):
            rows -= weights @ rows / weights.sum()
        exact = (rows.T * weights) @ rows / (len(rows) - 1 if divisor is None else divisor)
        spreads = np.sqrt(exact.diagonal())
        return float(np.abs((np.asarray(result) - exact) / np.outer(spreads, spreads)).max())

    return error
