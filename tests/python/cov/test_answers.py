from pathlib import Path

import numpy as np
import pytest

import abreast as ab

TABLES = Path(__file__).parents[4] / "shared/tables"
FUSED = "cov centre_and_multiply"
pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore:invalid value")]


def normal(*shape):
    return np.random.default_rng(1).standard_normal(shape)


@pytest.mark.parametrize(("columns", "path"), [(5, FUSED), (1024, FUSED), (1025, "cov products")])
def test_few_columns_are_fused_and_many_are_multiplied(engine, columns, path):
    with ab.profile() as p:
        ab.cov(normal(40, columns), rowvar=False)
    assert {task.name for task in p.tasks} & {FUSED, "cov products"} == ({path} if engine else set())


@pytest.mark.parametrize("shape", [(20_000, 3), (3000, 17), (1500, 64), (1100, 70), (140, 300), (20, 1030)])
@pytest.mark.parametrize(("dtype", "limit"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_a_large_mean_or_an_outlier_costs_no_accuracy(error_of, shape, dtype, limit):
    far = (normal(*shape) + 10_000).astype(dtype)
    with_outlier = far.copy()
    with_outlier[0] = 1e9
    for rows in far, with_outlier:
        result = ab.cov(rows, rowvar=False, dtype=dtype)
        assert result.dtype == dtype
        assert error_of(result, rows) < limit
        assert (result == result.T).all()


@pytest.mark.parametrize("columns", [1, 2, 3, 8, 16, 31, 33, 128, 129])
def test_each_width_of_panel_in_each_layout(error_of, columns):
    rows = normal(1 + 90_000 // columns, columns) @ normal(columns, columns) + 100
    for given in rows, np.asfortranarray(rows, np.float32), rows.astype(np.int16):
        assert error_of(ab.cov(given, rowvar=False), given) < 1e-12


def test_the_bits_are_the_same_each_time():
    rows = normal(30_000, 20)
    assert (ab.cov(rows, rowvar=False) == ab.cov(rows, rowvar=False)).all()


def test_rows_that_need_several_chunks(error_of):
    # More chunks than are in flight on two cores.
    rows = normal(5200, 1030) + 1e4 + np.arange(5200)[:, None] / 500
    assert error_of(ab.cov(rows, rowvar=False)[::103, ::103], rows[:, ::103]) < 1e-12


def test_rows_with_no_weight_may_hold_anything(error_of):
    rows, weights = normal(3000, 3) + 1e4, np.random.default_rng(2).uniform(size=3000)
    rows[:2500], weights[:2500] = -1e30, 0
    rows[2499], rows[3, 1] = np.nan, np.inf
    assert error_of(ab.cov(rows.T, aweights=weights, ddof=0), rows[2500:], weights[2500:], weights.sum()) < 1e-12


def test_float32_rows_that_cancel():
    rows = np.array([[10001, 10000], [10000, 10001]], np.float32)
    assert ab.cov(rows, rowvar=False, dtype=np.float32).tolist() == [[0.5, -0.5], [-0.5, 0.5]]


@pytest.mark.parametrize("count", [2, 3, 1448, 5001])
@pytest.mark.parametrize("pairs", [1, 70])
def test_constant_columns_are_exactly_0_and_have_no_correlation(count, pairs):
    rows = np.tile([1.81, 0.576], (count, pairs))
    assert not ab.cov(rows, rowvar=False, aweights=np.arange(count) + 0.3).any()
    assert not ab.cov(rows, rowvar=False).any()
    assert np.isnan(ab.corrcoef(rows, rowvar=False)).all()


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.float64, 1e-20), (np.float32, 1e-20), (np.float32, 1e30), (float, 1e-150)]
)
def test_a_variable_correlates_1_with_itself(dtype, scale):
    x = (scale * np.array([1, 2, 3])).astype(dtype)
    assert ab.corrcoef(x, x, dtype=dtype).tolist() == [[1, 1], [1, 1]]


def test_a_correlation_never_leaves_its_range():
    correlations = ab.corrcoef(normal(60, 1) * normal(1, 7))
    assert 1 - 1e-12 < np.abs(correlations).min() <= np.abs(correlations).max() == 1


def test_one_row_of_three_variables():
    assert ab.cov([[1, 2, 3]], rowvar=False, ddof=0).tolist() == [[0] * 3] * 3


@pytest.mark.parametrize("columns", [6, 140, 1030])
@pytest.mark.parametrize(("row", "value"), [(0, np.nan), (299, np.nan), (299, np.inf), (7, -np.inf)])
def test_a_nan_spoils_only_its_own_row_and_column(columns, row, value):
    rows = normal(300, columns)
    rows[row, 4] = value
    spoiled = np.arange(columns) == 4
    assert (np.isnan(ab.cov(rows, rowvar=False)) == (spoiled | spoiled[:, None])).all()


@pytest.mark.skipif(not TABLES.exists(), reason="The public tables are not here.")
def test_the_public_tables():
    import pandas as pd

    assert ab.cov(np.loadtxt(TABLES / "NumAcc4.dat", skiprows=44)) == pytest.approx(
        0.01000000011175871, rel=1e-13, abs=0
    )
    longley = ab.cov(np.loadtxt(TABLES / "Longley.dat", skiprows=60), rowvar=False)
    assert [longley[0, 0], longley[2, 6]] == pytest.approx([12333921.7333333, 470977.9], rel=1e-13)
    penguins = pd.read_csv(TABLES / "penguins.csv")
    assert ab.cov(penguins.iloc[:, 2:6].dropna(), rowvar=False)[0, 1] == pytest.approx(-2.53423393527808, rel=1e-13)
    with pytest.raises(ab.ArgumentError, match="The column 'species' is not numbers"):
        ab.cov(penguins, rowvar=False)
