"""What recording costs a PyTorch program, beside torch.profiler, and whether the program keeps its overlap."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import abreast as ab

ROUNDS = 3
TIMED_RUNS = 7
LAUNCHES = {"tiny kernels": 5000, "100 us kernels": 1000, "8 streams of 1 ms kernels": 80}


def time_rows(with_torch_profiler: bool) -> dict[str, float]:
    import torch

    x, streams = torch.ones(32, device="cuda"), [torch.cuda.Stream() for _ in range(8)]
    cycles_per_us = torch.cuda.get_device_properties(0).clock_rate // 1000

    def on_a_stream(number: int) -> None:
        with torch.cuda.stream(streams[number % len(streams)]):
            torch.cuda._sleep(1000 * cycles_per_us)

    def microseconds(launch: Callable[[int], object], count: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for number in range(count):
            launch(number)
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start) / count

    launchers = [lambda _: x.add_(1), lambda _: torch.cuda._sleep(100 * cycles_per_us), on_a_stream]
    # Its cheapest form, which records no operators and no lines.
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    with profiler if with_torch_profiler else contextlib.nullcontext():
        return {
            row: statistics.median(microseconds(launch, count) for _ in range(TIMED_RUNS))
            for (row, count), launch in zip(LAUNCHES.items(), launchers, strict=True)
        }


def main() -> int:
    program = [sys.executable, __file__]
    with tempfile.TemporaryDirectory() as folder:
        trace = f"{folder}/trace.json"
        commands = {
            "plain": [*program, "plain"],
            "torch.profiler": [*program, "torch"],
            "abreast profile": [sys.executable, "-m", "abreast", "profile", "-o", trace, "--", *program, "plain"],
        }
        runs: dict[str, list[dict[str, float]]] = {how: [] for how in commands}
        for _ in range(ROUNDS):
            for how, command in commands.items():
                runs[how].append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
        if ab.explain(trace).devices[0].kernels < TIMED_RUNS * sum(LAUNCHES.values()):
            raise RuntimeError("The benchmark is void: some kernels were not recorded")

    print("| work | plain, us a launch | torch.profiler | abreast profile | |\n|---|--:|--:|--:|---|")
    all_met = True
    for row in LAUNCHES:
        plain, theirs, ours = (statistics.median(run[row] for run in runs[how]) for how in commands)
        met = ours <= (theirs if row == "tiny kernels" else 1.02 * plain)
        all_met &= met
        print(f"| {row} | {plain:.2f} | {theirs:.2f} | {ours:.2f} | {'met' if met else 'MISSED'} |")
    return 0 if all_met else 1


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    print(json.dumps(time_rows(sys.argv[1] == "torch")))
