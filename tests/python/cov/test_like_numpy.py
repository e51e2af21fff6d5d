import signal
import time
import tracemalloc
import types
import warnings

import numpy as np
import pytest

import abreast as ab

random = np.random.default_rng(3)
X, Y = 10 * random.standard_normal((4, 9)), random.standard_normal((2, 9))
Z = X + 1j * random.standard_normal(X.shape)
COUNTS, SIZES = random.integers(0, 4, 9), random.uniform(size=9)
UNALIGNED = np.frombuffer(b"?" + X.tobytes(), offset=1).reshape(X.shape)

CALLS = [
    *(((each,), {}) for each in (X, X.tolist(), X[0], X[:1], X[:, :1], X > 0, Z, Z.astype("F"), UNALIGNED)),
    *(
        ((np.abs(X).astype(each),), {})
        for each in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f4", "g", "G")
    ),
    *(((each,), {"rowvar": False}) for each in (X, X.T, X[0], X[:1], X[::-1, ::2], Z.T, np.broadcast_to(X[0], (3, 9)))),
    *(
        ((each,), {})
        for each in (3.0, [], np.empty((0, 2)), np.empty((2, 0)), np.float16([[6e-8, 0, 3e-7], [1, -2, 4]]))
    ),
    ((X, Y), {}),
    ((X[0], Y[0]), {"rowvar": False}),
    ((X.T, Y[:1]), {"rowvar": False}),
    ((X.T.astype(int), Z[:2].T), {"rowvar": False}),
    *(((X,), {"dtype": each}) for each in (np.float32, complex)),
    ((Z,), {"dtype": float}),
    ((Z,), {"dtype": np.complex64}),
]
ONLY_COV = [
    {"bias": True},
    {"ddof": 3},
    {"ddof": -1.0},
    {"fweights": COUNTS},
    {"aweights": SIZES},
    {"fweights": COUNTS.tolist(), "aweights": SIZES, "ddof": 2},
    {"aweights": SIZES, "ddof": 0},
]


def outcome(function, arguments, options):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        return function(*arguments, **options), seen


def texts(seen):
    return {str(each.message).rstrip(".") for each in seen}


def assert_alike(name, arguments, options):
    (ours, our_warnings), (theirs, their_warnings) = (
        outcome(getattr(each, name), arguments, options) for each in (ab, np)
    )
    where = f"{name}{arguments}, {options}"
    assert (type(ours), ours.shape, ours.dtype) == (type(theirs), theirs.shape, theirs.dtype), where
    tolerance = 1e-5 if ours.dtype.char in "fF" else 1e-12
    np.testing.assert_allclose(ours, theirs, tolerance, tolerance * 1e-3, err_msg=where)
    assert {each.category for each in our_warnings} == {each.category for each in their_warnings}, where
    assert texts(our_warnings) <= texts(their_warnings), where
    assert all(each.filename == __file__ for each in our_warnings)


@pytest.mark.parametrize("name", ["cov", "corrcoef"])
def test_shapes_types_values_and_warnings_are_numpys(engine, name):
    for arguments, options in CALLS:
        assert_alike(name, arguments, options)


def test_divisors_and_weights_are_numpys(engine):
    for options in ONLY_COV:
        assert_alike("cov", (X, Z), options)
    # Not complex: by its BLAS, NumPy's imaginary diagonal is 0 or rounding noise, and so gives NaN or infinity.
    assert_alike("cov", (X, Y), {"ddof": 9})
    assert_alike("cov", (random.standard_normal((70, 9)),), ONLY_COV[-2])


@pytest.mark.parametrize(
    "options",
    [
        {"m": np.ones((2, 2, 2))},
        {"y": np.ones((2, 2, 2))},
        {"y": Y[:, :5]},
        {"ddof": 0.5},
        {"fweights": SIZES},
        {"fweights": -COUNTS},
        {"fweights": COUNTS[:5]},
        {"aweights": [SIZES]},
        {"aweights": np.zeros(9)},
        {"m": [[1, 2], [3]]},
        {"m": ["a", "b"]},
        {"dtype": int},
    ],
)
def test_errors_are_of_numpys_types(options):
    with pytest.raises((TypeError, ValueError, RuntimeError, ZeroDivisionError)) as theirs:
        np.cov(**{"m": X} | options)
    with pytest.raises(TypeError if isinstance(theirs.value, TypeError) else theirs.type):
        ab.cov(**{"m": X} | options)


def test_device_arrays_of_any_layout_stay_there(engine):
    whole = ab.array(Z)
    ab.wait()
    interface = {
        "version": 3,
        "shape": (5, 4),
        "strides": (-32, 144),
        "typestr": "<c16",
        "data": (whole.ptr + 128, True),
    }
    theirs = types.SimpleNamespace(__cuda_array_interface__=interface)
    for result, expected in [
        (ab.cov(ab.array(X), Y, aweights=ab.array(SIZES)), np.cov(X, Y, aweights=SIZES)),
        (ab.corrcoef(theirs, rowvar=False), np.corrcoef(Z[:, ::-2])),
        (ab.cov(ab.array([1, 2, 4], "bfloat16")), np.cov([1, 2, 4])),
    ]:
        assert isinstance(result, ab.Array)
        np.testing.assert_allclose(result.numpy(), expected, 1e-12, 1e-15, strict=True)


def test_it_follows_the_tasks_that_write_its_input(engine):
    rows = ab.zeros((3, 9))
    ab.host_task(lambda: (time.sleep(0.05), ab.copy(rows, X[:3])), writes=rows)
    np.testing.assert_allclose(ab.cov(rows).numpy(), np.cov(X[:3]))


def test_data_frames():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": X[0], "b": COUNTS, "c": pd.array(COUNTS**2, "Int32"), "column_names": X[1] > 0})
    np.testing.assert_allclose(ab.cov(frame, rowvar=False), frame.cov())
    np.testing.assert_allclose(ab.cov(frame, rowvar=True), np.cov(frame.to_numpy(float)))
    np.testing.assert_allclose(ab.corrcoef(frame["a"], frame["c"]), np.corrcoef(X[0], COUNTS**2))
    frame.loc[2, "c"] = pd.NA
    assert np.isnan(ab.cov(frame, rowvar=False)).sum() == 7
    assert np.isnan(ab.cov(frame, rowvar=True)).sum() == 17
    with pytest.raises(ab.ArgumentError, match="ambiguous.*rowvar=False"):
        ab.cov(frame)
    for values in list("123456789"), pd.date_range("2020", periods=9):
        with pytest.raises(ab.ArgumentError, match="The column 'odd one' is not numbers"):
            ab.cov(frame.assign(**{"odd one": values}), rowvar=False)


def test_a_column_of_lists_is_refused():
    frame = type("Frame", (dict,), {"columns": ["a", "b"]})(a=[1, 2], b=[[1, 2], [3, 4]])
    with pytest.raises(ab.ArgumentError, match="The column 'b' has several values"):
        ab.cov(frame, rowvar=False)


def test_a_result_that_cannot_fit_is_refused_at_once():
    start = time.monotonic()
    with pytest.raises(MemoryError, match="2000000 variables.*rowvar=False"):
        ab.cov(np.broadcast_to(1.0, (2_000_000, 16)))
    # Its sums alone would fit.
    with pytest.raises(MemoryError, match="rowvar=False"):
        ab.cov(np.broadcast_to(1.0, (int((ab.device_info().memory_bytes / 12) ** 0.5), 16)))
    assert time.monotonic() - start < 5


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_a_memory_map_streams_with_progress_and_no_copy(tmp_path, dtype):
    rows = np.memmap(tmp_path / "rows", dtype, "w+", shape=(4_000_000, 8))
    rows[::2], parts = np.arange(8), []
    tracemalloc.start()
    result = ab.cov(rows, rowvar=False, bias=True, progress=parts.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(result, np.outer(np.arange(8), np.arange(8)) / 4, 1e-12)
    assert (parts, parts[-1], peak < rows.nbytes / 3) == (sorted(parts), 1, True)


def test_ctrl_c_ends_a_long_one():
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        ab.cov(np.broadcast_to(1.0, (10**13, 4)), rowvar=False)
    signal.signal(signal.SIGVTALRM, previous)


def test_it_cannot_be_recorded():
    with pytest.raises(ab.StateError, match="cannot be recorded"), ab.record():
        ab.cov(X)
