"""Why a trace's GPU work did not overlap."""

import html
import json
import numbers
import os
from collections.abc import Callable
from dataclasses import dataclass

from . import _core
from ._errors import ArgumentError


@dataclass(frozen=True)
class DeviceFigures:
    """What one GPU did. `communication_overlap` is the share of NCCL kernels' time that other kernels cover."""

    id: int
    rank: int | None
    name: str
    kernels: int
    copies: int
    memsets: int
    span_us: float
    busy_us: float
    communication_overlap: float | None


@dataclass(frozen=True)
class Evidence:
    """One instance of a cause. It starts this long after the trace's first event."""

    name: str
    start_us: float
    duration_us: float


@dataclass(frozen=True)
class Finding:
    """A cause on one GPU. `speedup` is the span as it is over the one predicted without it."""

    cause: str
    device: int
    rank: int | None
    speedup: float | None
    assumes_independence: bool
    location: str | None
    title: str
    summary: str
    fix: str
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class Verdict:
    """How long a step takes, how long it could, and the one action that gains most.

    `action` is "run", "replay", "change" or "none". With no `steps`, the times are those of all the work.
    """

    device: int
    rank: int | None
    steps: int
    step_us: float
    possible_us: float
    action: str
    cause: str | None
    location: str | None
    assumes_independence: bool
    advice: str
    run_speedup: float | None
    replay_speedup: float | None


@dataclass(frozen=True)
class OneOffCost:
    """Time that the host spent before the steady state or after it."""

    cause: str
    device: int
    rank: int | None
    duration_us: float
    location: str | None
    summary: str


class Report:
    """What `explain` found, with the largest gain first. It prints as text, and a notebook shows its page."""

    def __init__(self, explanation: _core.Explanation) -> None:
        self._explanation = explanation
        fields = json.loads(explanation.json())
        self.verdict: Verdict | None = fields["verdict"] and Verdict(**fields["verdict"])
        self.devices: list[DeviceFigures] = [DeviceFigures(**device) for device in fields["devices"]]
        self.findings: list[Finding] = [
            Finding(**finding | {"evidence": tuple(Evidence(**each) for each in finding["evidence"])})
            for finding in fields["findings"]
        ]
        self.one_off_costs: list[OneOffCost] = [OneOffCost(**cost) for cost in fields["one_off_costs"]]
        self.notes: list[str] = fields["notes"]

    def json(self) -> str:
        """What `abreast explain --json` prints."""
        return self._explanation.json()

    def html(self) -> str:
        """One page that needs no other file, with a timeline."""
        return self._explanation.html()

    def __repr__(self) -> str:
        return self._explanation.text().rstrip("\n")

    def _repr_html_(self) -> str:
        # In a frame, so that the notebook's styles and scripts and the page's keep apart.
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = html.escape(self.html())
        return f'<iframe title="abreast explain" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def explain(
    path: str | os.PathLike[str],
    *,
    from_ms: float | None = None,
    to_ms: float | None = None,
    range: str | None = None,
    progress: Callable[[float], object] | None = None,
) -> Report:
    """Says why the work in a trace did not overlap, where, and what each fix would gain. It needs no GPU.

    `path` is a trace of abreast's or PyTorch's, an Nsight Systems SQLite export, or a folder with one for each rank.
    `from_ms` and `to_ms` count from its first event, and `range` names an NVTX range or an annotation.
    `progress` is called with the part done, in place of the line that a terminal shows.
    """
    if not isinstance(path, (str, os.PathLike)):
        raise ArgumentError(
            f"explain takes a trace's path, not a {type(path).__name__}. Save a PyTorch profile with its "
            "export_chrome_trace(path)."
        )
    if not all(time is None or isinstance(time, numbers.Real) for time in (from_ms, to_ms)):
        raise ArgumentError(f"from_ms and to_ms are {from_ms!r} and {to_ms!r}. Give numbers of milliseconds.")
    if not isinstance(range, str | None):
        raise ArgumentError(f"range is {range!r}. Give a range's name, or use from_ms and to_ms.")
    if progress is not None and not callable(progress):
        raise ArgumentError(f"progress is {progress!r}. Give a function, which is called with the part done.")
    return Report(_core.explain(os.path.expanduser(path), from_ms, to_ms, range or "", progress))
