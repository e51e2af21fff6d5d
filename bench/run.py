"""Times the programs in bench/unchanged with and without `abreast run`, in turns.

Usage: python bench/run.py ABREAST_COMMAND FOLDER_OF_BUILT_PROGRAMS [RUNS [PART_OF_A_NAME]]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    program: str
    path: str  # the count in the report that must cover half of the launches
    target: float | None = None


ROWS = [
    Row("datasets by-dataset", "fused", 8),
    Row("datasets by-step", "fused", 8),
    Row("datasets threads", "graphed", 1),
    Row("pycuda_datasets.py", "fused", 5),
    Row("numba_datasets.py", "graphed", 10),
    Row("pycuda_long_kernels.py", "overlapped", 4),
    Row("long_kernels", "overlapped", 4),
    Row("numba_heat.py", "native", 5),
    Row("stencil small", "graphed", 2.5),
    Row("stencil numbered", "graphed", 1.5),
    Row("stencil_per_thread numbered", "graphed", 1.5),
    Row("solver", "graphed", 1.5),
    Row("cupy_expressions.py", "held", 1.4),
    Row("torch_training.py", "held", 1.3),
    Row("stencil full", "launches", 0.98),
    Row("stencil waiting", "launches", 0.97),
    Row("stencil brief", "launches"),
]
MOST_EXTRA_SECONDS = 0.05  # for the whole process of a row with no target


class Timing(NamedTuple):
    digest: str
    work: float
    process: float


def time_once(command: list[str], variables: dict[str, str]) -> Timing:
    start = time.perf_counter()
    digest, work = subprocess.check_output(command, text=True, env=os.environ | variables).split()
    return Timing(digest, float(work), time.perf_counter() - start)


def command_of(program: str, built: Path, folder: str = "unchanged") -> list[str]:
    """A script is in that folder of bench/, and a compiled program in `built`."""
    name, *arguments = program.split()
    script = Path(__file__).with_name(folder) / name
    return [sys.executable, str(script)] if name.endswith(".py") else [str(built / name), *arguments]


def under_run(abreast: str, report: Path, program: list[str], *options: str) -> list[str]:
    return [abreast, "run", "--quiet", "--json", str(report), *options, "--", *program]


def time_row(row: Row, abreast: str, built: Path, runs: int, scratch: Path) -> bool:
    program = command_of(row.program, built)
    behind = under_run(abreast, scratch / "report.json", program)
    variables = {"ABREAST_CACHE_DIR": str(scratch / "abreast"), "PYCUDA_CACHE_DIR": str(scratch)}
    variables["PYTHONWARNINGS"] = "ignore"

    # The first of each has empty caches.
    pairs = [(time_once(program, variables), time_once(behind, variables)) for _ in range(1 + runs)]
    report = json.loads((scratch / "report.json").read_text())
    is_same = len({each.digest for pair in pairs for each in pair}) == 1
    if not is_same or 2 * report[row.path] <= report["launches"]:
        print(f"| {row.program} | VOID: {f'it took another path: {report}' if is_same else 'its results differ'} |")
        return False

    work, process = (
        [statistics.median(pair[side][field] for pair in pairs[1:]) for side in (0, 1)] for field in (1, 2)
    )
    speed = work[0] / work[1]
    is_met = speed >= row.target if row.target else process[1] - process[0] < MOST_EXTRA_SECONDS
    target = f"{row.target}x" if row.target else f"+{1000 * MOST_EXTRA_SECONDS:.0f} ms"
    cells = [
        row.program,
        *(f"{1000 * each:.1f}" for each in work),
        f"{speed:.2f}x",
        f"{work[0] / pairs[0][1].work:.2f}x",
    ]
    cells += [*(f"{1000 * each:.0f}" for each in process), target, "met" if is_met else "MISSED"]
    print("|", " | ".join(cells), "|", flush=True)
    return is_met


def main(abreast: str, built: str, runs: str = "5", part: str = "") -> int:
    print(
        "| program | alone, ms | under run | faster by | at its first run | process alone, ms | under run | target | |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|---|")
    all_met = True
    for row in (row for row in ROWS if part in row.program):
        with tempfile.TemporaryDirectory() as scratch:
            all_met &= time_row(row, abreast, Path(built), int(runs), Path(scratch))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
