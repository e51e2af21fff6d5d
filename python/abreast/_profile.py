"""When each task ran, and why some did not overlap."""

import functools
import os

from . import _core
from ._errors import ArgumentError, StateError
from ._explain import Report


class Profile:
    """What `profile` recorded, once its block has ended. It prints as its report, and a notebook shows the page."""

    def __init__(self) -> None:
        self._stopped: _core.Profiler | None = None  # the bindings set it when the block ends

    def _recorded(self) -> _core.Profiler:
        if self._stopped is None:
            raise StateError("This profile has not ended, or was interrupted. Use it after its with block.")
        return self._stopped

    @functools.cached_property
    def tasks(self) -> list[_core.TaskTimes]:
        """Those that ran, in the order submitted."""
        return self._recorded().tasks()

    @functools.cached_property
    def report(self) -> Report:
        """What overlapped, what did not, and why."""
        return Report(self._recorded().report())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the trace, for `explain` or Perfetto. A name that ends in .gz is compressed."""
        if not isinstance(path, (str, os.PathLike)):
            raise ArgumentError(f'save takes a path, not a {type(path).__name__}. Give one such as "trace.json.gz".')
        self._recorded().save(os.path.expanduser(path))

    def __repr__(self) -> str:
        return repr(self.report) if self._stopped is not None else "<abreast.Profile, not ended>"

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_() if self._stopped is not None else None
