"""Times whole programs alone, under `abreast run`, with `ab.replay`, and as an expert would rewrite them.

Usage: whole_programs.py ABREAST FOLDER_OF_BUILT_BENCHMARKS CHART.svg [RUNS]
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from chart import draw
from run import Timing, command_of, time_once, under_run

HERE = Path(__file__).parent
ALONE, RUN, REPLAY = "alone", "abreast run", "@ab.replay"


class Program(NamedTuple):
    title: str
    command: str
    path: str  # the count in the report that must cover half of the launches
    rewrites: dict[str, str]  # what was done by hand, and its file
    step: str = ""  # the function to replay


PROGRAMS = [
    Program("C++: 64 small datasets on streams", "datasets by-dataset", "fused", {"batched": "datasets"}),
    Program("C++: a small stencil", "stencil small", "graphed", {"a graph": "stencil"}),
    Program(
        "PyCUDA: 64 small datasets on streams",
        "pycuda_datasets.py",
        "fused",
        {"batched and prepared": "pycuda_datasets.py"},
    ),
    Program(
        "PyCUDA: 200 one-block kernels",
        "pycuda_long_kernels.py",
        "overlapped",
        {"batched and pinned": "pycuda_long_kernels.py"},
    ),
    Program("Numba: a heat loop", "numba_heat.py", "native", {"a graph": "numba_heat.py"}),
    Program("CuPy: Jacobi's iteration", "cupy_jacobi.py", "held", {"a graph": "cupy_jacobi.py"}, "step"),
    Program(
        "PyTorch: training a small net",
        "torch_classifier.py",
        "held",
        {"a graph": "torch_classifier.py", "torch.compile": "torch_compiled.py"},
        "step",
    ),
    Program("C++: kernels that fill the GPU", "stencil full", "launches", {}),
]


def time_ways(program: Program, abreast: str, built: Path, runs: int, scratch: Path) -> dict[str, list[Timing]]:
    """The first timing of each way has empty caches of compiled kernels."""
    alone = command_of(program.command, built / "unchanged")
    ways = {ALONE: alone, RUN: under_run(abreast, scratch / "run.json", alone)}
    if program.step:
        function = f"{Path(program.command).stem}:{program.step}"
        ways[REPLAY] = under_run(abreast, scratch / "replay.json", alone, "--replay", function)
    ways |= {how: command_of(file, built / "rewritten", "rewritten") for how, file in program.rewrites.items()}
    caches = {name: str(scratch) for name in ("ABREAST_CACHE_DIR", "PYCUDA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")}
    variables = caches | {
        "PYTHONWARNINGS": "ignore",
        "PYTHONPATH": os.pathsep.join([str(HERE / "unchanged"), *sys.path]),
    }
    rounds = [[time_once(command, variables) for command in ways.values()] for _ in range(1 + runs)]
    timings = dict(zip(ways, map(list, zip(*rounds, strict=True)), strict=True))

    report = json.loads((scratch / "run.json").read_text())
    if 2 * report[program.path] <= report["launches"]:
        raise RuntimeError(f"The benchmark is void: {program.title} took another path: {report}")
    if program.step and json.loads((scratch / "replay.json").read_text())["launches"] > report["launches"] / 10:
        raise RuntimeError(f"The benchmark is void: {program.title} was not replayed")
    if len({each.digest for how, own in timings.items() for each in own if how != "torch.compile"}) != 1:
        raise RuntimeError(f"The benchmark is void: the results of {program.title} differ: {timings}")
    return timings


def main(abreast: str, built: str, chart: str, runs: str = "3") -> None:
    print("| program | way | its work, ms | faster by | at its first run | the whole process, ms | at its first run |")
    print("|---|---|--:|--:|--:|--:|--:|")
    gains: dict[str, dict[str, float]] = {}
    for program in PROGRAMS:
        with tempfile.TemporaryDirectory() as scratch:
            timings = time_ways(program, abreast, Path(built), int(runs), Path(scratch))
        work = {how: statistics.median(each.work for each in own[1:]) for how, own in timings.items()}
        gains[program.title] = {how: work[ALONE] / seconds for how, seconds in work.items() if how != ALONE}
        for how, (first, *later) in timings.items():
            process = statistics.median(each.process for each in later)
            cells = f"{1000 * work[how]:,.0f} | {work[ALONE] / work[how]:.2f}x | {work[ALONE] / first.work:.2f}x"
            print(
                f"| {program.title} | {how} | {cells} | {1000 * process:,.0f} | {1000 * first.process:,.0f} |",
                flush=True,
            )
    draw(gains, (RUN, REPLAY), Path(chart))


if __name__ == "__main__":
    main(*sys.argv[1:])
