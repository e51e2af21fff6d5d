"""Profiles each program in causes/, and compares the finding with its marked line and with what its fix gains.

Usage: profile_causes.py BUILT_PROGRAMS TRACES [CAUSE...]. It writes the recordings and expected.json into TRACES.
"""

import json
import re
import statistics
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import abreast as ab

SOURCES = Path(__file__).with_name("causes")
TIMED_RUNS = 3


@dataclass
class Outcome:
    cause: str
    library: str
    places: list[str]
    measured: float


def milliseconds(command: list[str]) -> float:
    runs = (subprocess.run(command, stdout=subprocess.PIPE, check=True) for _ in range(TIMED_RUNS))
    return statistics.median(float(run.stdout) for run in runs)


def record(source: Path, built: Path, traces: Path) -> Outcome:
    cause, text = source.stem.replace("_", "-"), source.read_text()
    command = [sys.executable, str(source)] if source.suffix == ".py" else [str(built / source.stem)]
    for name, extra in (cause, []), (f"{cause}.fixed", ["--fixed"]):
        profile = [sys.executable, "-m", "abreast", "profile", "-o", str(traces / f"{name}.json.gz"), "--"]
        with (traces / f"{name}.txt").open("w") as report:
            subprocess.run([*profile, *command, *extra], stdout=subprocess.DEVNULL, stderr=report, check=True)
    lines = [number for number, line in enumerate(text.splitlines(), 1) if line.endswith(("# here", "// here"))]
    library = text.split(":")[0].strip('"') if source.suffix == ".py" else "C++"
    gain = milliseconds(command) / milliseconds([*command, "--fixed"])
    return Outcome(cause, library, [f"{source.name}:{line}" for line in lines], round(gain, 2))


def is_close(cause: str, predicted: float, measured: float) -> bool:
    wider = {"pageable-copy": 0.2, "launch-bound": 0.2, "page-migration": 0.45}
    return abs(predicted / measured - 1) <= wider.get(cause, 0.15)


def print_row(outcome: Outcome, traces: Path) -> bool:
    findings = ab.explain(traces / f"{outcome.cause}.json.gz").findings
    cause, location, predicted = (
        (findings[0].cause, findings[0].location or "", findings[0].speedup or 1) if findings else ("none", "", 1)
    )
    is_placed = not set(re.findall(r"[\w.]+:\d+", location)).isdisjoint(outcome.places)
    met = cause == outcome.cause and is_placed and is_close(cause, predicted, outcome.measured)
    cells = [outcome.cause, outcome.library, cause, location, f"{predicted:.2f}x", f"{outcome.measured:.2f}x"]
    print("|", " | ".join([*cells, "met" if met else "MISSED"]), "|", flush=True)
    return met


def main() -> int:
    built, traces, *chosen = sys.argv[1:]
    Path(traces).mkdir(parents=True, exist_ok=True)
    print("| Cause | Library | Found | Where | Predicted | Measured | |\n|---|---|---|---|--:|--:|---|")
    outcomes, all_met = [], True
    for source in sorted([*SOURCES.glob("*.py"), *SOURCES.glob("*.cu")]):
        if source.stem == "timing" or (chosen and source.stem.replace("_", "-") not in chosen):
            continue
        try:
            outcomes.append(record(source, Path(built), Path(traces)))
            all_met &= print_row(outcomes[-1], Path(traces))
        except (subprocess.CalledProcessError, ab.TraceError) as error:
            print(f"| {source.name} failed: {error} |", flush=True)
            all_met = False
    Path(traces, "expected.json").write_text(json.dumps([asdict(each) for each in outcomes], indent=1) + "\n")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
