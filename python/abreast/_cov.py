"""Covariance and correlation, as in NumPy."""

import sys
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core, _dtypes, _errors, _readers, _tables
from ._errors import ArgumentError, OutOfMemory
from ._runtime import default_runtime
from ._tables import Part, Progress, Table

# The tests set it, to run the GPU's kernels on the CPU device.
force_kernels = False
# The tests set it, to stand for the device's own float64_slowdown.
pretended_slowdown: int | None = None
# A twentieth of a second or more, where float64 is slow.
_PRODUCTS_WORTH_A_WARNING = 2**35


def started_for(*inputs: object) -> _core.Started:
    ours = [each for each in inputs if isinstance(each, _core.Array)]
    return _core.Started(ours[0].device) if ours else default_runtime._started


def _observations(values: Any, name: str, rowvar: bool | None, started: _core.Started) -> list[Part]:
    if _tables.column_names(values) is not None:
        if rowvar is None:
            raise ArgumentError(
                f"{name} is a data frame, which is ambiguous: its columns are usually the variables, but NumPy would "
                "take its rows. Pass rowvar=False for the columns, or rowvar=True for the rows."
            )
        columns = _tables.read_frame(values, started)
        if not rowvar:
            return columns
        stack = _tables.stacked(columns, name)
        shape = stack.shape[:2] if columns else (0, 1)
        return [
            _tables.host_part(stack.memory.reshape(shape), None if stack.mask is None else stack.mask.reshape(shape))
        ]
    part = _tables.read_part(values, name, started)
    if len(part.shape) > 2:
        raise ArgumentError(f"{name} has more than 2 dimensions. Reshape it to a table.")
    if len(part.shape) < 2:
        return [part.as_one_row().transposed()]
    # NumPy takes a y of one row as a variable, whatever rowvar is.
    return [part.transposed() if rowvar is None or rowvar or (name == "y" and part.shape[0] == 1) else part]


def _side_by_side(m: list[Part], y: list[Part]) -> list[Part]:
    if len(counts := {part.shape[0] for part in m + y}) > 1:
        raise ArgumentError(
            f"m and y have {' and '.join(map(str, counts))} observations. Give as many of each, and check rowvar."
        )
    masks = [part.mask for part in m + y if part.mask is not None]
    if not masks or len(m) != 1 or len(y) != 1 or m[0].shape != y[0].shape:
        return m + y
    # As in numpy.ma, an m and a y of one shape share their masks.
    return [replace(part, mask=masks[0] | masks[-1]) for part in m + y]


def _read_weights(given: Any, name: str, count: int) -> npt.NDArray[np.float64]:
    part = _tables.read_part(given, name, None)
    if part.mask is not None:
        raise ArgumentError(f"{name} has masked values. Fill them with 0 to leave those observations out.")
    weights = np.asarray(part.numbers(), float)
    if name == "fweights" and not np.array_equal(weights, np.around(weights)):
        raise ArgumentError("fweights must be integer. Give fractions as aweights.")
    if weights.ndim != 1:
        raise RuntimeError(f"cannot handle multidimensional {name}. Give one for each observation.")
    if len(weights) != count:
        raise RuntimeError(f"incompatible numbers of samples and {name}: {count} and {len(weights)}. Check rowvar.")
    if (weights < 0).any():
        raise ArgumentError(f"{name} cannot be negative. Give 0 to leave an observation out.")
    return np.ascontiguousarray(weights)


def _weigh(table: Table, ddof: int, fweights: Any, aweights: Any) -> tuple[npt.NDArray[np.float64] | None, float]:
    """Each observation's weight, and the divisor."""
    count = table.count
    weights = None if fweights is None else _read_weights(fweights, "fweights", count)
    importance = None if aweights is None else _read_weights(aweights, "aweights", count)
    if importance is not None:
        weights = importance if weights is None else weights * importance
    if table.unmasked is not None:
        if not table.unmasked.any():
            raise ArgumentError("Every observation is masked. Give some that are not.")
        weights = np.where(table.unmasked, 1.0 if weights is None else weights, 0)
        importance = None if importance is None else np.where(table.unmasked, importance, 0)
    if weights is None:
        return None, count - ddof
    if (total := float(weights.sum())) == 0:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized. Give some observation a weight.")
    return weights, total - ddof * (1 if importance is None else float(weights @ (importance / total)))


def checked_divisor(count: int, divisor: float, stacklevel: int) -> float:
    if not count:
        warnings.warn("Mean of empty slice", RuntimeWarning, stacklevel=stacklevel)
    if divisor <= 0:
        warnings.warn("Degrees of freedom <= 0 for slice", RuntimeWarning, stacklevel=stacklevel)
    return 0 if divisor <= 0 or not count else divisor


def _result_type(table: Table, given: Any) -> np.dtype[Any]:
    if given is None:
        return np.result_type(float, *{part.dtype for part in table.parts if part.dtype != _dtypes.BFLOAT16})
    dtype = _dtypes.as_dtype(given)
    if dtype.kind not in "fc" or (table.is_on_device and dtype.char not in "fdFD"):
        raise ArgumentError(f"dtype is {dtype}. Give float32, float64 or one of their complex types.")
    if table.is_complex and dtype.kind == "f":
        discards = getattr(np, "exceptions", np).ComplexWarning
        warnings.warn("Casting complex values to real discards the imaginary part", discards, stacklevel=4)
    return dtype


def _warn_of_slow_float64(table: Table, slowdown: int) -> None:
    if (
        _core.Moments.prefers_single(slowdown)
        and table.count * table.variables**2 >= _PRODUCTS_WORTH_A_WARNING
        and all(part.dtype.char in "efF" or part.dtype == _dtypes.BFLOAT16 for part in table.parts)
    ):
        single, double = ("complex64", "complex128") if table.is_complex else ("float32", "float64")
        _errors.warn(
            f"The result is {double}, as NumPy's is, and float64 is {slowdown} times slower than float32 on this GPU. "
            f'Pass dtype="{single}" for speed, or dtype="{double}" to keep the accuracy without this warning.'
        )


def matrix_of(moments: _core.Moments, variables: int, dtype: np.dtype[Any], divisor: float | None) -> _core.Array:
    """With no divisor, the correlations. They are made in the nearest type that a device has."""
    is_complex, is_single = dtype.kind == "c", dtype.char in "fF"
    made = moments.result(variables, is_complex, divisor is None, is_single, divisor or 0)
    return made.view(("dD", "fF")[is_single][is_complex]).reshape(variables, variables)


def _as_its_library_would(result: _core.Array, inputs: tuple[Any, ...]) -> Any:
    for given in inputs:
        if _readers.is_a(type(given), "cupy", "ndarray"):
            return sys.modules["cupy"].asarray(result)
        if _readers.is_a(type(given), "torch", "Tensor") and given.is_cuda:
            return sys.modules["torch"].from_dlpack(result)
    return result


def _compute(
    inputs: tuple[Any, Any],
    rowvar: bool | None,
    ddof: int | None,
    weighting: tuple[Any, Any],
    dtype: Any,
    progress: Progress,
) -> Any:
    """With no ddof, the correlations."""
    if progress is not None and not callable(progress):
        raise ArgumentError(f"progress is {progress!r}. Give a function, which is called with the part done.")
    m, y = inputs
    started = started_for(m, y)
    variables = _observations(m, "m", rowvar, started), [] if y is None else _observations(y, "y", rowvar, started)
    table = Table(_side_by_side(*variables), started)
    result_type = _result_type(table, dtype)
    if not table.variables:
        return np.empty((0, 0))
    try:
        moments = _core.Moments(started, table.variables * (1 + (result_type.kind == "c")), force_kernels)
        moments.check_room(table.variables**2 * result_type.itemsize, goes_to_host=not table.is_on_device)
    except OutOfMemory as error:
        hint = "If its rows are observations, pass rowvar=False." if rowvar is None or rowvar else "Give fewer columns."
        raise OutOfMemory(f"{error} {hint}") from None
    weights, divisor = _weigh(table, 1 if ddof is None else ddof, *weighting)
    divisor = checked_divisor(table.count, divisor, stacklevel=4)
    slowdown = started.info.float64_slowdown if pretended_slowdown is None else pretended_slowdown
    if result_type.char in "fF":
        moments.multiplies_in_single = _core.Moments.prefers_single(slowdown)
    elif dtype is None:
        _warn_of_slow_float64(table, slowdown)
    table.add_to(moments, result_type.kind == "c", weights, progress)

    matrix = matrix_of(moments, table.variables, result_type, None if ddof is None else divisor)
    shape = () if table.variables == 1 else matrix.shape
    if table.is_on_device:
        return _as_its_library_would(matrix.reshape(shape), inputs)
    result = matrix.numpy().astype(result_type, copy=False).reshape(shape)
    if ddof is not None:
        return result
    if (
        divisor
        and np.isnan(result).any()
        and not matrix_of(moments, table.variables, result_type, 1).numpy().diagonal().all()
    ):
        warnings.warn("invalid value encountered in divide", RuntimeWarning, stacklevel=3)
    return result[()]


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool | None = None,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: npt.DTypeLike | None = None,
    progress: Progress = None,
) -> Any:
    """A covariance matrix, as numpy.cov gives, in one pass on the GPU.

    Input on the host gives a NumPy array. Input on a device gives an array there: CuPy's for CuPy's, PyTorch's for
    PyTorch's, and else ours.

    Args:
        m: A list, any library's array in any layout, or a data frame. It may be far larger than the GPU. Masked
            observations are left out, and a mask over part of one is refused.
        y: More variables, with the same observations.
        rowvar: Whether each row is a variable, as it is by default. A data frame needs it stated.
        bias: Divide by the number of observations, not by one less.
        ddof: Divide by that number less this.
        fweights: How many times each observation counts.
        aweights: How much each observation counts.
        dtype: The result's type. float32 and complex64 are much faster on a GPU with few float64 units.
        progress: Called with the part done, from 0 to 1.
    """
    if ddof is not None and ddof != int(ddof):
        raise ArgumentError(f"ddof must be integer, not {ddof}.")
    return _compute((m, y), rowvar, int(not bias) if ddof is None else int(ddof), (fweights, aweights), dtype, progress)


def corrcoef(
    x: Any, y: Any = None, rowvar: bool | None = None, *, dtype: npt.DTypeLike | None = None, progress: Progress = None
) -> Any:
    """Pearson's correlations, as numpy.corrcoef gives. The arguments and the result are as for `cov`."""
    return _compute((x, y), rowvar, None, (None, None), dtype, progress)
