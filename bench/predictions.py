"""Compares what `abreast profile` predicts for `run` and `replay` with what they gain on their own benchmarks.

Usage: predictions.py ABREAST FOLDER_OF_BUILT_PROGRAMS TRACES [PART_OF_A_NAME]. The recordings stay in TRACES.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from run import ROWS, command_of, time_once

TOLERANCE = 0.2
RUNS = 3
REPLAYED = ["slices", "libraries", "training", "dropout", "dense", "pycuda", "numba", "large"]
IN_THE_BENCHMARK = f"import sys; sys.path.insert(0, {str(Path(__file__).with_name('python'))!r}); import replay\n"
UNDECORATED = "program = replay.ROWS[sys.argv[1]][0](lambda step: step)\n"
TO_RECORD = IN_THE_BENCHMARK + UNDECORATED + "[program.run() for _ in range(4)]; program.answer()"
TO_TIME = f"""{IN_THE_BENCHMARK}{UNDECORATED}
plain, replayed = replay.measure([program, replay.ROWS[sys.argv[1]][0](replay.ab.replay(strict=True))])
print(plain[0] / replayed[0])"""


def verdict_on(program: list[str], abreast: str, trace: Path) -> dict[str, Any]:
    subprocess.run([abreast, "profile", "-o", trace, "--", *program], capture_output=True, check=True)
    return json.loads(subprocess.check_output([abreast, "explain", "--json", trace]))["verdict"] or {}


def report(name: str, way: str, verdict: dict[str, Any], measured: float) -> bool:
    predicted = verdict.get(f"{way}_speedup") or 1
    is_met = abs(predicted / measured - 1) <= TOLERANCE
    cells = [name, way, verdict.get("action", ""), f"{predicted:.2f}x", f"{measured:.2f}x"]
    print("|", " | ".join([*cells, "met" if is_met else "MISSED"]), "|", flush=True)
    return is_met


def main(abreast: str, built: str, traces: str, part: str = "") -> int:
    Path(traces).mkdir(parents=True, exist_ok=True)
    print("| program | gain of | advised | predicted | measured | |\n|---|---|---|--:|--:|---|")
    results = []
    for row in (row for row in ROWS if row.target and part in row.program):
        program = command_of(row.program, Path(built))
        behind = [abreast, "run", "--quiet", "--", *program]
        time_once(behind, {})  # fills the caches of compiled kernels
        gain = statistics.median(time_once(program, {}).work / time_once(behind, {}).work for _ in range(RUNS))
        verdict = verdict_on(program, abreast, Path(traces, f"run-{row.program.replace(' ', '-')}.json.gz"))
        results.append(report(row.program, "run", verdict, gain))
    for name in (name for name in REPLAYED if part in name):
        gain = float(subprocess.check_output([sys.executable, "-c", TO_TIME, name]))
        verdict = verdict_on([sys.executable, "-c", TO_RECORD, name], abreast, Path(traces, f"replay-{name}.json.gz"))
        results.append(report(name, "replay", verdict, gain))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
