"""Times a row's contenders in turns, and checks their answers, their paths and their targets."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import abreast as ab

WARM_UP_RUNS = 5
MOST_WARM_UP_RUNS = 100
TIMED_RUNS = 21


@dataclass
class Contender:
    """Only `run` is timed. It submits the work and waits for it."""

    name: str
    run: Callable[[], object]
    reset: Callable[[], object]
    is_right: Callable[[], bool]
    path: tuple[int, int, int] = (0, 0, 0)  # abreast's batched launches, lone launches and graph replays
    is_fused: bool = False  # its batched launches are

    def warm_up(self) -> None:
        warm_runs = 0
        for _ in range(MOST_WARM_UP_RUNS):
            self.reset()
            before = ab.counters().fused_launches
            self.run()
            warm_runs = warm_runs + 1 if (ab.counters().fused_launches != before) == self.is_fused else 0
            if warm_runs == WARM_UP_RUNS:
                return
            time.sleep(0.05)  # for a graph that is being built in the background

    def time_us(self) -> float:
        self.reset()
        before, start = ab.counters(), time.perf_counter()
        self.run()
        elapsed = time.perf_counter() - start
        ran = ab.counters() - before
        if (ran.batched_launches, ran.launches, ran.replays) != self.path or bool(ran.fused_launches) != self.is_fused:
            raise RuntimeError(f"The benchmark is void: {self.name} took another path: {ran}")
        if not self.is_right():
            raise RuntimeError(f"The benchmark is void: {self.name} gave a wrong answer")
        return 1e6 * elapsed


class Table:
    def __init__(self) -> None:
        self.medians: dict[tuple[str, str], float] = {}
        self.targets: list[str] = []
        self.all_met = True
        print("\n| work | how | median, us | fastest | slowest |\n|---|---|--:|--:|--:|")

    def time(self, row: str, contenders: list[Contender]) -> None:
        for contender in contenders:
            contender.warm_up()
        times: list[list[float]] = [[] for _ in contenders]
        for _ in range(TIMED_RUNS):
            for contender, own in zip(contenders, times, strict=True):
                contender.time_us()  # the others have had the caches meanwhile
                own.append(contender.time_us())
        for contender, own in zip(contenders, times, strict=True):
            median = self.medians[row, contender.name] = statistics.median(own)
            print(f"| {row} | {contender.name} | {median:.0f} | {min(own):.0f} | {max(own):.0f} |", flush=True)

    def expect(self, row: str, ours: str, baseline: str, *, speed: float) -> None:
        measured = self.medians[row, baseline] / self.medians[row, ours]
        self.all_met &= measured >= speed
        verdict = "met" if measured >= speed else "MISSED"
        self.targets.append(f"| {row} | {ours} | {baseline} | {speed:.3g}x | {measured:.2f}x | {verdict} |")

    def print_targets(self) -> None:
        print(
            "\n| work | how | against | least speed | measured | |\n|---|---|---|--:|--:|---|", *self.targets, sep="\n"
        )
