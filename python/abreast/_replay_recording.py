"""Two watched calls that did the same work, and their replay."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from . import _core, _replay_arrays, _streams
from ._replay_arrays import Refusal
from ._replay_gradients import Gradients
from ._replay_state import Snapshot
from ._replay_values import Arguments, Recipe
from ._replay_watch import Watched

QUEUED, UNSEEN_ADDRESSES, IN_A_CAPTURE, RESEEDED = range(4)


def _current_streams(results: Iterable[object], ordinal: int) -> list[int]:
    streams: dict[str, Callable[[], int]] = {
        "cupy": lambda: sys.modules["cupy"].cuda.get_current_stream().ptr,
        "torch": lambda: _streams.torch_stream(ordinal),
    }
    return [streams.get(_replay_arrays.library_of(type(each)), int)() for each in results]


class Recording:
    """It owns its temporaries, and keeps all that the function reached."""

    def __init__(
        self,
        started: _core.Started,
        watched: Watched,
        comparison: _core.Comparison,
        snapshot: Snapshot,
        replaced: Gradients,
        arguments: Arguments,
        result: object,
    ) -> None:
        self.watched, self.comparison, self.gradients = watched, comparison, replaced
        self.replays = 0
        blocks = watched.sighting.blocks
        recipe = Recipe(result, arguments, set(snapshot.reached), blocks)
        if any(getattr(each, "requires_grad", False) for each in recipe.originals) and not watched.ran_backward:
            raise Refusal(
                "returns a tensor whose autograd graph a replay would not build. Call backward inside the function, "
                "or call the function under torch.no_grad()"
            )
        gradients = []
        for label, gradient in snapshot.gradients.items():
            if gradient is not None:
                begin, end = _replay_arrays.bounds_of(gradient)
                gradients.append((begin, end))
                if any(first <= begin < last for first, last in blocks):
                    snapshot.watch_users(gradient, label)
        streams = _current_streams(recipe.originals, started.ordinal)
        self._replayer = _core.make_replayer(
            started,
            watched.sighting,
            comparison,
            watched.pools.kept,
            snapshot.arrays + gradients,
            recipe.sources,
            streams,
        )
        self._recipe = recipe
        self._leads = watched.leads if any(watched.leads) else None
        self._seed = watched.generator.initial_seed() if watched.generator else None

    def watched_result(self, arguments: Arguments) -> object:
        """The watched call's result, in memory that replays leave alone."""
        return self._recipe.build(
            arguments, list(map(_replay_arrays.callers_copy, self._recipe.originals, self._recipe.makers))
        )

    def _starts(self, arguments: Arguments) -> list[int]:
        if self._leads is None:
            return arguments.starts[:]
        return [start - lead for start, lead in zip(arguments.starts, self._leads, strict=True)]

    def loop(self, arguments: Arguments, times: int, flag: object) -> tuple[int, bool] | None:
        """After a replay with these arguments. The turns that ran on the GPU, and whether the flag ended them."""
        mask = _replay_arrays.truth_mask(flag)
        if mask == 0 or self.watched.generator or self.gradients.must_start_as_none:  # the host must act between calls
            return None
        return self._replayer.loop(self._starts(arguments), times, _replay_arrays.bounds_of(flag)[0], mask)

    def run(self, arguments: Arguments) -> tuple[int, Any]:
        """Its gradients have been put in place, and stay there only if it is queued."""
        replays = self.replays
        try:
            return self._queue(arguments)
        finally:
            self.gradients.settle(self.replays != replays)

    def _queue(self, arguments: Arguments) -> tuple[int, Any]:
        starts = self._starts(arguments)
        if generator := self.watched.generator:
            if generator.initial_seed() != self._seed:
                return RESEEDED, None
            starts.append(offset := generator.get_offset())
        new = []
        for make in self._recipe.makers:
            array, start = make()
            new.append(array)
            starts.append(start)
        if outcome := self._replayer.run(starts):
            return outcome, None
        if generator:
            generator.set_offset(offset + self.watched.draws)
        self.replays += 1
        return QUEUED, self._recipe.build(arguments, new)
