"""The covariance of rows that come in chunks."""

import threading
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _arrays, _core, _cov, _tables
from ._errors import ArgumentError, StateError
from ._runtime import default_runtime

# Raise it with any change to a pickle's state, and keep a pickle of each in the tests.
FORMAT = 1


class Covariance:
    """The covariance of all the rows that it has been given, in one pass and in float64. Any thread may use it.

    It pickles, so that workers can each take some rows, and `merge` combines them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._moments: _core.Moments | None = None
        self._variables = 0
        self._is_complex = False
        self._names: list[str] | None = None

    def update(self, rows: Any, *, progress: _tables.Progress = None) -> "Covariance":
        """Adds the unmasked rows of a table of variables in columns, or one row. If it raises, nothing is added."""
        started, names = _cov.started_for(rows), _tables.column_names(rows)
        parts = _tables.read_frame(rows, started) if names is not None else [_tables.read_part(rows, "rows", started)]
        if any(len(part.shape) > 2 for part in parts):
            raise ArgumentError("update: rows has more than 2 dimensions. Reshape it to a table.")
        if names is None and parts[0].shape == (0,):
            return self
        table = _tables.Table([part if len(part.shape) == 2 else part.as_one_row() for part in parts], started)
        added = Covariance()
        added._variables, added._is_complex = table.variables, table.is_complex or self._is_complex
        added._names = None if names is None else [str(name) for name in names]
        self._check_fits("update", added)
        added._moments = added._new_moments(started)
        weights = None if table.unmasked is None else table.unmasked.astype(float)
        table.add_to(added._moments, added._is_complex, weights, progress)
        return self._take("update", added)

    def merge(self, other: "Covariance") -> "Covariance":
        """Adds another's rows, and returns this one."""
        if not isinstance(other, Covariance):
            raise ArgumentError(f"merge takes a Covariance, not a {type(other).__name__}. Give rows to update.")
        snapshot = Covariance()
        with other._lock:
            if other._moments is None:
                return self
            self._check_fits("merge", other)
            snapshot._variables, snapshot._is_complex = other._variables, other._is_complex
            snapshot._names = other._names
            snapshot._moments = snapshot._new_moments(default_runtime._started)
            snapshot._moments.merge(other._moments)
        return self._take("merge", snapshot)

    @property
    def count(self) -> int:
        """The number of rows."""
        return int(self._moments.weight) if self._moments is not None else 0

    @property
    def mean(self) -> npt.NDArray[Any]:
        """Each variable's."""
        with self._lock:
            means: npt.NDArray[Any] = self._started("mean").arrays()[0].numpy()[::2] + (0 if self.count else np.nan)
        return means[: self._variables] + 1j * means[self._variables :] if self._is_complex else means

    def cov(self, ddof: int = 1) -> npt.NDArray[Any]:
        """The covariance matrix, whose divisor is `count - ddof`."""
        with self._lock:
            moments = self._started("cov")
            divisor = _cov.checked_divisor(self.count, self.count - ddof, stacklevel=3)
            return _cov.matrix_of(moments, self._variables, self._dtype(), divisor).numpy()

    def corrcoef(self) -> npt.NDArray[Any]:
        """Pearson's correlations. A constant variable's are NaN."""
        with self._lock:
            return _cov.matrix_of(self._started("corrcoef"), self._variables, self._dtype(), None).numpy()

    def __repr__(self) -> str:
        return f"<abreast.Covariance of {self.count:,} rows of {self._variables:,} variables>"

    def __getstate__(self) -> dict[str, Any]:
        # Bytes, since NumPy's own pickles do not open in its earlier versions.
        with self._lock:
            state: dict[str, Any] = {"format": FORMAT, "count": self.count, "variables": self._variables}
            state |= {"is_complex": self._is_complex, "names": self._names}
            if self._moments is not None:
                means, products = (each.numpy().astype("<f8", copy=False) for each in self._moments.arrays())
                state |= {"means": means.tobytes(), "products": products[self._triangle()].tobytes()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise StateError(
                f"This Covariance has format {state['format']}, and this abreast reads up to {FORMAT}. "
                "Install a later one."
            )
        Covariance.__init__(self)
        self._variables, self._is_complex, self._names = state["variables"], state["is_complex"], state["names"]
        if "means" not in state:
            return
        self._moments = self._new_moments(default_runtime._started)
        self._moments.weight = state["count"]
        means, products = self._moments.arrays()
        square = np.zeros(products.size)
        square[self._triangle()] = np.frombuffer(state["products"], "<f8")
        _arrays.copy(means, np.frombuffer(state["means"], "<f8"))
        _arrays.copy(products, square)

    def _columns(self) -> int:
        return self._variables * (1 + self._is_complex)

    def _triangle(self) -> npt.NDArray[np.bool_]:
        return np.tri(self._columns(), dtype=bool).T.ravel()

    def _dtype(self) -> np.dtype[Any]:
        return np.dtype(complex if self._is_complex else float)

    def _new_moments(self, started: _core.Started) -> _core.Moments:
        moments = _core.Moments(started, self._columns(), _cov.force_kernels)
        moments.check_room(self._variables**2 * self._dtype().itemsize, goes_to_host=True)
        return moments

    def _started(self, call: str) -> _core.Moments:
        if self._moments is None:
            raise StateError(f"{call}: this Covariance has been given no rows. Call update first.")
        return self._moments

    def _check_fits(self, call: str, new: "Covariance") -> None:
        if not new._variables:
            raise ArgumentError(f"{call}: the rows have no columns. Give at least one variable.")
        if self._moments is None:
            return
        if new._variables != self._variables:
            raise ArgumentError(
                f"{call}: these rows have {new._variables} columns, and the earlier ones {self._variables}. Give the "
                "same variables each time, as a table with a row for each observation."
            )
        if new._is_complex != self._is_complex:
            raise ArgumentError(f"{call}: some rows are complex and some real. Make them all complex from the first.")
        if new._names and self._names and new._names != self._names:
            was, now = next(pair for pair in zip(self._names, new._names, strict=True) if pair[0] != pair[1])
            raise ArgumentError(f"{call}: the column {now!r} is where {was!r} was. Give the columns in one order.")

    def _take(self, call: str, new: "Covariance") -> "Covariance":
        assert new._moments is not None
        with self._lock:
            self._check_fits(call, new)
            if self._moments is None:
                self._variables, self._is_complex, self._moments = new._variables, new._is_complex, new._moments
            else:
                self._moments.merge(new._moments)
            self._names = self._names or new._names
        return self


# Pickles name it by its public place.
Covariance.__module__ = "abreast"
