"""The one change to Python's state that a replay makes: it gives PyTorch's leaves the gradients that it writes."""

from collections.abc import Callable
from typing import Any

from . import _replay_arrays
from ._replay_arrays import Refusal
from ._replay_state import Snapshot
from ._replay_watch import Watched


class Gradients:
    """Those that a watched call replaced. Between calls they may be set to None, or replaced by another recording's."""

    def __init__(self, before: Snapshot, watched: Watched, guards_hold: Callable[[], bool]) -> None:
        """Refuses a call that changed anything else, or that read the old gradients."""
        labels = dict.fromkeys(before.changes())
        for label in labels:
            _check_change(label, before, watched)
        self._leaves = [
            (before.leaves[label], before.leaves[label].grad, before.gradients[label] is None) for label in labels
        ]
        self.must_start_as_none = any(was_none for _, _, was_none in self._leaves)
        self._guards_hold = guards_hold  # from after it
        self._displaced: list[tuple[Any, Any]] = []

    def put_in_place(self) -> bool:
        """Makes the state what it was after that call. False, with nothing changed, if that takes more than this."""
        if not self.must_start_as_none and self._guards_hold():
            return True
        if any((leaf.grad is None) != was_none for leaf, _, was_none in self._leaves):
            return False
        self._displace()
        if self._guards_hold():
            return True
        self.settle(False)
        return False

    def _displace(self) -> None:
        self._displaced.clear()  # Ctrl-C may have come before the last settling
        for leaf, own, _ in self._leaves:
            if leaf.grad is not own:
                self._displaced.append((leaf, leaf.grad))
                leaf.grad = own

    def settle(self, was_replayed: bool) -> None:
        while self._displaced:
            leaf, old = self._displaced.pop()
            if not was_replayed:
                leaf.grad = old


def _check_change(label: str, before: Snapshot, watched: Watched) -> None:
    if label in before.gradients:
        old = before.gradients[label]
        if old is None or not watched.sighting.touches(
            [_replay_arrays.bounds_of(old)], watched.operations_with_old_gradients
        ):
            return
    if label.endswith("['step']"):
        raise Refusal(f"counts an optimiser's steps on the host, in `{label}`. Give it capturable=True")
    raise Refusal(
        f"changes `{label}`, and a replay would not. Keep what changes in an array on the GPU and change that "
        "in place, or change it outside the function and pass it in"
    )
