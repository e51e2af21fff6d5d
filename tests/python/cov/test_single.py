"""Products in float32, as on a GPU whose float64 is slow."""

import warnings

import numpy as np
import pytest

import abreast as ab

SINGLE, FUSED = "cov multiply_in_single", "cov centre_and_multiply"
pytestmark = [pytest.mark.usefixtures("slow_float64"), pytest.mark.filterwarnings("ignore:invalid value")]


def normal(*shape):
    return np.random.default_rng(6).standard_normal(shape, np.float32)


def products_made_by(call):
    with ab.profile() as p:
        result = call()
    return result, [task.name for task in p.tasks if task.name in (SINGLE, FUSED, "cov products")]


def single(rows, function=ab.cov, dtype=np.float32, least_launches=1, **options):
    result, launches = products_made_by(lambda: function(rows, rowvar=False, dtype=dtype, **options))
    assert set(launches) == {SINGLE}
    assert len(launches) >= least_launches
    assert result.dtype == dtype
    return np.asarray(result)


@pytest.mark.parametrize(
    ("slowdown", "dtype", "path"),
    [(2, "f4", FUSED), (32, "f4", SINGLE), (64, "f4", SINGLE), (64, "f8", FUSED), (64, None, FUSED)],
)
def test_it_needs_slow_float64_and_a_float32_result(monkeypatch, slowdown, dtype, path):
    monkeypatch.setattr(ab._cov, "pretended_slowdown", slowdown)
    assert products_made_by(lambda: ab.cov(normal(3, 50), dtype=dtype))[1] == [path]


def test_the_device_says_how_slow_its_float64_is(monkeypatch):
    monkeypatch.setattr(ab._cov, "pretended_slowdown", None)
    info = ab.device_info()
    assert info.float64_slowdown >= 2 if info.is_gpu else info.float64_slowdown == 0
    expected = SINGLE if info.float64_slowdown >= 32 else FUSED
    assert products_made_by(lambda: ab.cov(normal(3, 50), dtype="f4"))[1] == [expected]


def test_a_long_float64_result_of_float32_rows_says_why_it_is_slow(monkeypatch):
    monkeypatch.setattr(ab._cov, "_PRODUCTS_WORTH_A_WARNING", 3 * 3 * 50)
    rows = normal(3, 50)
    with pytest.warns(RuntimeWarning, match='64 times slower.*dtype="float32"') as seen:
        ab.cov(rows)
    assert seen[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ab.cov(rows, dtype=float), ab.cov(rows.astype(float)), ab.cov(rows[:, 1:])
        monkeypatch.setattr(ab._cov, "pretended_slowdown", 2)
        ab.cov(rows)


@pytest.mark.parametrize("columns", [1, 2, 3, 8, 13, 31, 33, 128, 129, 300])
def test_each_width_in_each_layout_with_a_large_mean_and_an_outlier(error_of, columns):
    far = normal(37 + 70_000 // columns, columns) @ normal(columns, columns) / columns**0.5 + np.float32(10_000)
    with_outlier = far.copy()
    with_outlier[0] = 1e9
    for rows in far, np.asfortranarray(with_outlier):
        result = single(rows)
        assert error_of(result, rows) < 1e-5
        assert (result == result.T).all()
    assert (single(ab.array(far)) == single(far)).all()


@pytest.mark.parametrize("columns", [3, 130])
def test_other_types_are_centred_before_they_are_rounded(error_of, columns):
    rows = normal(700, columns).astype(float)
    for given in rows + 1e12, (100 * rows).astype(np.int64) + 2**40, rows.astype(np.float16), rows > 0:
        assert error_of(single(given), given) < 1e-5


def test_many_columns_need_no_cublas(error_of):
    rows = normal(40, 1030) + 10_000
    assert error_of(single(rows), rows) < 1e-5


@pytest.mark.parametrize("columns", [1, 65])
def test_rounding_does_not_build_up_over_like_terms_or_chunks(columns):
    # Over 16 MiB, so that it is streamed in chunks, whose means differ.
    rows = np.full((4_500_000 // columns, columns), 10_000.1, np.float32)
    rows[len(rows) // 3 :: 5] = 10_001.3
    assert np.abs(single(rows, least_launches=2) / rows[:, 0].astype(float).var(ddof=1) - 1).max() < 1e-5


def test_terms_too_small_to_change_a_float32_sum_still_count(error_of):
    rows = np.tile(np.float32([[2.4e-4], [-2.4e-4]]), (4096, 65))
    rows[:2] = [[1], [-1]]
    assert error_of(single(rows), rows) < 1e-5


def test_columns_of_any_magnitude(error_of):
    values = np.clip(normal(3000, 1) + normal(3000, 7), -3, 3)
    rows = values * np.float32([1e-44, 1e-38, 1e-20, 1, 1e20, 1e30, 1.1e38])
    np.testing.assert_allclose(single(rows, ab.corrcoef), np.corrcoef(rows.T.astype(float)), 0, 1e-5)
    wider = values.astype(float) * [1e-140, 1e-60, 1e-20, 1, 1e20, 1e60, 1e140]
    np.testing.assert_allclose(single(wider, ab.corrcoef), np.corrcoef(values.T), 0, 1e-5)
    # Its squares overflow float32, though its variance does not.
    rows = values[:, :2] * np.float32([1e-17, 1])
    rows[1234, 1] = 5e20
    assert error_of(single(rows), rows) < 1e-5


@pytest.mark.parametrize("columns", [3, 130])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_weights_of_any_magnitude(error_of, columns, scale):
    rows, weights = normal(900, columns) + 10_000, scale * np.random.default_rng(2).uniform(size=900) ** 9
    rows[:300], weights[:300] = np.nan, 0
    rows[300], weights[300] = 3e38, scale * 1e-78
    result = single(rows, aweights=weights, ddof=0)
    assert error_of(result, rows[300:], weights[300:], weights.sum()) < 1e-5


def test_complex_rows():
    rows = (normal(500, 5) + 1j * normal(1000, 5)[500:] + 10_000).astype(np.complex64)
    result = single(rows, dtype=np.complex64, y=rows.real[:, :2])
    np.testing.assert_allclose(result, np.cov(rows, rows.real[:, :2], rowvar=False), 0, 1e-5)
    assert (result == result.conj().T).all()


@pytest.mark.parametrize("pairs", [1, 70])
def test_constant_columns_are_exactly_0_and_equal_ones_correlate_exactly_1(pairs):
    rows = np.tile(np.float32([1.81, 3e38]), (1448, pairs))
    assert not single(rows).any()
    assert not single(rows, aweights=np.arange(1448) + 0.3).any()
    assert np.isnan(single(rows, ab.corrcoef)).all()
    assert (single(np.tile(normal(1448, 1), 2 * pairs), ab.corrcoef) == 1).all()


@pytest.mark.parametrize("columns", [6, 140])
@pytest.mark.parametrize(("row", "value"), [(0, np.nan), (0, np.inf), (299, np.nan), (7, -np.inf)])
def test_a_nan_spoils_only_its_own_row_and_column(columns, row, value):
    rows = normal(300, columns)
    rows[row, 4] = value
    spoiled = np.arange(columns) == 4
    assert (np.isnan(single(rows)) == (spoiled | spoiled[:, None])).all()
