"""Input whose memory alone does not say what its values are."""

import collections
import types

import numpy as np
import pytest

import abreast as ab

X = np.random.default_rng(7).standard_normal((3, 9))
Z = X + 1j * X[::-1] ** 2
HIDDEN = np.arange(9) % 4 == 1
WHOLE = np.ma.array(np.where(HIDDEN, np.nan, X), mask=np.tile(HIDDEN, (3, 1)))
PARTLY = np.ma.array(X, mask=np.eye(3, 9))


def holders(masked):
    """The ways in which a masked array may be given."""
    objects = np.empty(masked.shape, object)
    for place in np.ndindex(masked.shape):
        objects[place] = masked[place]
    converts = type("Variable", (), {"__array__": lambda *_, **__: masked})()
    return masked, list(masked), collections.deque(masked), [tuple(row) for row in masked], objects, converts


def test_masked_observations_are_left_out_as_in_numpy_ma(engine):
    for given in holders(WHOLE):
        np.testing.assert_allclose(ab.cov(given), np.ma.cov(WHOLE))
    np.testing.assert_allclose(ab.cov(WHOLE.T, rowvar=False, bias=True), np.ma.cov(WHOLE, bias=True))
    np.testing.assert_allclose(ab.corrcoef(WHOLE[0], WHOLE[1:]), np.corrcoef(X[:, ~HIDDEN]))
    np.testing.assert_allclose(ab.cov(PARTLY[1]), np.ma.cov(PARTLY[1]))
    weights = {"fweights": np.arange(9), "aweights": X[0] ** 2}
    kept = {name: each[~HIDDEN] for name, each in weights.items()}
    np.testing.assert_allclose(ab.cov(WHOLE, **weights), np.cov(X[:, ~HIDDEN], **kept))


def test_an_m_and_a_y_of_one_shape_share_their_masks():
    for m, y in (PARTLY[0], PARTLY[1]), (X[0], PARTLY[1]), (X, WHOLE):
        np.testing.assert_allclose(ab.cov(m, y), np.ma.cov(m.copy(), y.copy()))
    np.testing.assert_allclose(ab.cov(ab.array(X[0]), PARTLY[1]).numpy(), np.ma.cov(X[0], PARTLY[1].copy()))
    assert PARTLY.mask.sum() == 3


def test_a_covariance_counts_only_unmasked_rows(engine):
    total = ab.Covariance().update(WHOLE.T[1]).update(WHOLE.T[:4]).update(list(WHOLE.T[4:])).update(WHOLE.T[5])
    assert total.count == 7
    np.testing.assert_allclose(total.cov(), np.ma.cov(WHOLE))
    np.testing.assert_allclose(total.mean, WHOLE.mean(axis=1))


def test_a_mask_with_nothing_masked_changes_nothing():
    for given in (*holders(np.ma.array(X, mask=False)), np.ma.array(X)):
        assert (ab.cov(given, aweights=np.ma.array(X[0] ** 2, mask=False)) == ab.cov(X, aweights=X[0] ** 2)).all()


def test_other_masks_are_refused():
    for given in holders(PARTLY):
        for function in ab.cov, ab.corrcoef, ab.Covariance().update:
            with pytest.raises(ab.ArgumentError, match="masked in only some.*Mask whole observations"):
                function(given)
    with pytest.raises(ab.ArgumentError, match="masked in only some"):
        ab.cov(WHOLE, X[0])
    for name in "fweights", "aweights":
        for weights in np.ma.array(np.ones(9), mask=HIDDEN), [np.ma.masked] + [1] * 8:
            with pytest.raises(ab.ArgumentError, match=f"{name} has masked values. Fill them with 0"):
                ab.cov(X, **{name: weights})
    with pytest.raises(ab.ArgumentError, match="Every observation is masked"):
        ab.cov(np.ma.masked_all((2, 3)))


def test_a_frame_keeps_its_columns_masks():
    frame = type("Frame", (dict,), {"columns": list("abc")})(zip("abc", WHOLE, strict=True))
    np.testing.assert_allclose(ab.cov(frame, rowvar=False), np.ma.cov(WHOLE))
    with pytest.raises(ab.ArgumentError, match="masked in only some"):
        ab.cov(frame, rowvar=True)


def test_refusals_give_the_true_reason():
    sparse = pytest.importorskip("scipy.sparse")
    array = ab.array(X)
    interface = {"version": 3, "shape": X.shape, "typestr": "<f8", "data": (array.ptr, True), "mask": array}
    for given, reason in [
        (sparse.csr_matrix(X), "m is sparse. Make it dense"),
        (types.SimpleNamespace(__cuda_array_interface__=interface), "m has a mask.*Drop or fill"),
        (type("Metal", (), {"__dlpack_device__": lambda _: (8, 0)})(), "DLPack device of type 8"),
        ([WHOLE[0], X[0, 1:]], "rows of different shapes"),
    ]:
        with pytest.raises(ab.ArgumentError, match=reason):
            ab.cov(given)


def test_a_host_array_that_has_only_dlpack():
    methods = {"__dlpack__": lambda _, **options: X.__dlpack__(**options), "__dlpack_device__": lambda _: (1, 0)}
    np.testing.assert_allclose(ab.cov(type("Plain", (), methods)()), np.cov(X))


def test_bfloat16_weights_and_rows_in_a_list_are_their_values():
    counts = ab.array(np.arange(9), "bfloat16")
    np.testing.assert_allclose(ab.cov(X, fweights=counts), np.cov(X, fweights=np.arange(9)))
    np.testing.assert_allclose(ab.cov([counts, X[0]]), np.cov(np.arange(9), X[0]))


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_nulls_are_nans(library):
    module = pytest.importorskip(library)
    make_frame, make_column = (
        (module.table, module.array) if library == "pyarrow" else (module.DataFrame, module.Series)
    )
    for values in [1.5, None, 4.0, 2.0], [1, None, 4, 2], [True, None, False, True]:
        whole = [3.0, 1, 4, 1]
        frame = make_frame({"a": whole, "b": values})
        for result in ab.cov(frame, rowvar=False), ab.cov(make_column(whole), frame["b"]), ab.cov([whole, frame["b"]]):
            np.testing.assert_allclose(result, [[2.25, np.nan], [np.nan, np.nan]])
    assert np.isnan(ab.cov(make_column([1, None, 4])))
    assert ab.cov(make_column([True, False])) == 0.5


def test_nulls_in_dictionaries_and_in_pandas_arrays_are_nans():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    encoded = pa.chunked_array([pa.array([1, None, 4]).dictionary_encode()])
    assert ab.cov(encoded.drop_null()) == 4.5
    flags = pd.array([True, None, False])
    for given in (
        encoded,
        encoded.chunk(0),
        pd.Series(encoded, dtype=pd.ArrowDtype(encoded.type)),
        flags,
        pd.Index(flags),
    ):
        assert np.isnan(ab.cov(given))


@pytest.fixture(params=["cpu", "cuda"])
def tensor(request):
    """Makes one on that device."""
    torch = request.getfixturevalue("torch") if request.param == "cuda" else pytest.importorskip("torch")
    return lambda values, **options: torch.tensor(values, device=request.param, **options)


def assert_gives(result, expected, like):
    assert isinstance(result, type(like) if like.is_cuda else np.ndarray)
    np.testing.assert_allclose(result.cpu() if like.is_cuda else result, expected, atol=1e-14)


def test_conjugate_and_negative_views_and_gradients(tensor):
    z = tensor(Z, requires_grad=True)
    conjugate, negative = z.conj(), z.conj().imag
    assert (conjugate.is_conj(), negative.is_neg()) == (True, True)
    assert_gives(ab.cov(conjugate), np.cov(Z.conj()), z)
    assert_gives(ab.corrcoef(z.mH, z.T, rowvar=False), np.corrcoef(Z.conj(), Z), z)
    assert_gives(ab.cov(z.real, negative), np.cov(X, -Z.imag), z)
    weights = tensor(-1j * X[0] ** 2).conj().imag
    np.testing.assert_allclose(ab.cov(X, aweights=weights), np.cov(X, aweights=X[0] ** 2))
    np.testing.assert_allclose(ab.cov(list(conjugate)), np.cov(Z.conj()))
    np.testing.assert_allclose(ab.Covariance().update(z.mH).mean, Z.conj().mean(axis=1))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_masked_sparse_and_other_tensors(tensor):
    import torch

    x = tensor(X)
    assert_gives(ab.cov(torch.masked.masked_tensor(x, x == x)), np.cov(X), x)
    assert_gives(ab.cov(torch.masked.masked_tensor(x, tensor(~WHOLE.mask))), np.ma.cov(WHOLE), x)
    for given, reason in [
        (torch.masked.masked_tensor(x, tensor(~PARTLY.mask)), "masked in only some"),
        (torch.masked.masked_tensor(x.to_sparse(), (x == x).to_sparse()), "to_dense"),
        (x.to_sparse(), "torch.sparse_coo tensor.*to_dense"),
        (x.to_sparse_csr(), "torch.sparse_csr tensor.*to_dense"),
        (torch.nested.nested_tensor(list(x)), "nested"),
        (torch.quantize_per_tensor(x.float(), 0.1, 0, torch.qint8), "dequantize"),
        (x.to("meta"), "on the meta device"),
    ]:
        with pytest.raises(ab.ArgumentError, match=reason):
            ab.cov(given)
