import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import abreast as ab

ROWS = np.random.default_rng(4).standard_normal((600, 5)) + 10_000


def test_chunks_merges_and_pickles_give_the_whole(engine, error_of):
    rows = np.concatenate([[[3e5] * 5], ROWS])
    first, second = ab.Covariance().update(rows[0]).update(ab.array(rows[1:200])), ab.Covariance()
    for chunk in np.array_split(rows[200:], 7):
        second.update(chunk).update([]).update(chunk[:0])
    whole = ab.Covariance().merge(first).merge(pickle.loads(pickle.dumps(second))).merge(ab.Covariance())
    assert (whole.count, first.count) == (601, 200)
    assert error_of(whole.cov(), rows) < 1e-12
    np.testing.assert_allclose(whole.mean, rows.mean(axis=0), 1e-14)
    np.testing.assert_allclose(whole.corrcoef(), np.corrcoef(rows.T))
    np.testing.assert_allclose(whole.merge(whole).cov(ddof=0), np.cov(rows.T, ddof=0))
    assert (pickle.loads(pickle.dumps(whole)).cov() == whole.cov()).all()


def test_one_row_at_a_time_from_threads_stays_exact(error_of):
    rows, total = np.column_stack([ROWS + 1e8, np.full(600, 1.81)]), ab.Covariance()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(total.update, rows))
    assert error_of(total.cov()[:5, :5], rows[:, :5]) < 1e-13
    assert not total.cov()[5].any()


def test_complex_rows():
    rows = ROWS[:9, :2] * [1j, 1 + 2j]
    total = pickle.loads(pickle.dumps(ab.Covariance().update(rows))).update(ROWS[9:12, :2])
    whole = np.concatenate([rows, ROWS[9:12, :2]])
    np.testing.assert_allclose(total.cov(), np.cov(whole.T))
    np.testing.assert_allclose(total.mean, whole.mean(axis=0))


def test_what_is_refused_leaves_it_as_it_was():
    pd = pytest.importorskip("pandas")
    total = ab.Covariance().update(pd.DataFrame(ROWS, columns=list("abcde")))
    before = pickle.dumps(total)
    for call, message in [
        (lambda: total.update(ROWS[:, :4]), "4 columns, and the earlier ones 5"),
        (lambda: total.update(ROWS * 1j), "complex"),
        (lambda: total.update(pd.DataFrame(ROWS, columns=list("abdce"))), "'d' is where 'c' was"),
        (lambda: total.update([["a"] * 5]), "text"),
        (lambda: total.merge(ab.Covariance().update([1, 2])), "2 columns"),
        (lambda: total.merge(ROWS), "Give rows to update"),
        (lambda: total.update(ROWS, progress=lambda part: int("stop")), "stop"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert pickle.dumps(total) == before


def test_with_too_few_rows():
    with pytest.raises(ab.StateError, match="Call update first"):
        pickle.loads(pickle.dumps(ab.Covariance())).cov()
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert np.isnan(ab.Covariance().update([1, 2]).cov()).all()


def test_a_pickle_of_each_format_opens():
    kept = sorted(Path(__file__).parent.glob("format-*.pickle"))
    assert len(kept) == ab._covariance.FORMAT
    for path in kept:
        real, of_complex = pickle.loads(path.read_bytes())
        assert (real.count, real.mean.tolist(), real.cov().tolist()) == (3, [2, 4], [[1, 3], [3, 12]])
        assert (of_complex.mean.tolist(), of_complex.cov().tolist()) == ([2 + 1j], [[4]])
    with pytest.raises(ab.StateError, match="format 99.*Install a later one"):
        ab.Covariance().__setstate__({"format": 99})
