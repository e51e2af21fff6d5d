"""Times `abreast explain` beside Holistic Trace Analysis, on a trace repeated to 100 MB.

Usage: explain.py ABREAST HTA_PYTHON [TRACE]. Exits with 1 if a target is missed.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUNS = 5
SAMPLE = Path(__file__).parents[1] / "examples/traces/stalled_solver.json.gz"
# Its clock starts after its imports. This is the least that gives a GPU's busy time.
HTA = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
found = TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)
print("\\n", time.perf_counter() - start, float(found["kernel_time(us)"][0]))
"""
# A child starts with its parent's peak memory, so a small process starts each.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    output: str


def run(*command: str | os.PathLike[str]) -> Run:
    result = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"The benchmark is void: {command[0]} failed:\n{result.stderr}")
    output, _, last = result.stdout.rstrip().rpartition("\n")
    return Run(float(last.split()[0]), int(last.split()[1]), output)


def repeat(trace: dict[str, Any], times: int, path: Path) -> int:
    """Each copy follows the last in time, and has numbers of its own. Returns the number of kernels."""
    events = [event for event in trace["traceEvents"] if event["ph"] != "M" and event.get("cat") != "Trace"]
    period = max(event["ts"] + event.get("dur", 0) for event in events) - min(event["ts"] for event in events)

    def moved(event: dict[str, Any], copy: int) -> str:
        def renumbered(fields: dict[str, Any]) -> dict[str, Any]:
            return fields | {
                key: fields[key] + copy * 10**6 for key in ("id", "correlation", "External id") if key in fields
            }

        event = renumbered(event) | {"ts": round(event["ts"] + copy * period, 3)}
        if event.get("name", "").startswith("ProfilerStep#"):
            event["name"] = f"ProfilerStep#{int(event['name'].partition('#')[2]) + 1000 * copy}"
        return json.dumps(event | {"args": renumbered(event["args"])} if "args" in event else event)

    path.parent.mkdir()
    with path.open("w") as file:
        head = {key: value for key, value in trace.items() if key != "traceEvents"} | {"distributedInfo": {"rank": 0}}
        file.write(json.dumps(head)[:-1] + ', "traceEvents": [')
        for copy in range(times):
            file.write(("," if copy else "") + ",\n".join(moved(event, copy) for event in events))
        file.write("]}")
    return times * sum(event.get("cat") == "kernel" for event in events)


def main(abreast: str, hta_python: str, sample: str | Path = SAMPLE) -> bool:
    content = Path(sample).read_bytes()
    trace = json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
    times = max(1, round(1e8 / len(json.dumps(trace))))
    with tempfile.TemporaryDirectory() as folder:
        path, large = Path(folder, "one/trace.json"), Path(folder, "ten/trace.json")
        kernels = {path: repeat(trace, times, path), large: repeat(trace, 10 * times, large)}
        size = path.stat().st_size
        ours: dict[Path, list[Run]] = {path: [], large: []}
        theirs = []
        for _ in range(RUNS):
            for each, runs in ours.items():
                runs.append(run(abreast, "explain", "--json", each))
                if json.loads(runs[-1].output)["devices"][0]["kernels"] != kernels[each]:
                    raise RuntimeError("The benchmark is void: abreast did not count every kernel")
            theirs.append(run(hta_python, "-c", HTA, path.parent))
            theirs[-1].seconds, their_span = map(float, theirs[-1].output.split()[-2:])
            if their_span < json.loads(ours[path][0].output)["devices"][0]["span_us"] / 2:
                raise RuntimeError("The benchmark is void: HTA did not read the whole trace")

    print("| tool | trace, MB | median, s | peak memory, MB |\n|---|--:|--:|--:|")
    seconds, peaks = [], []
    for name, scale, runs in [("HTA", 1, theirs), ("abreast", 1, ours[path]), ("abreast", 10, ours[large])]:
        seconds.append(statistics.median(each.seconds for each in runs))
        peaks.append(max(each.peak_bytes for each in runs))
        print(f"| {name} | {scale * size / 1e6:.0f} | {seconds[-1]:.2f} | {peaks[-1] / 1e6:.0f} |")
    targets = [
        ("at least 10x HTA's speed", seconds[0] / seconds[1], seconds[0] >= 10 * seconds[1]),
        ("memory under 2x the trace's size", peaks[1] / size, peaks[1] < 2 * size),
        ("ten times the events in at most 12x the time", seconds[2] / seconds[1], seconds[2] <= 12 * seconds[1]),
    ]
    print("\n| target | measured | |\n|---|--:|---|")
    for name, measured, met in targets:
        print(f"| {name} | {measured:.2f}x | {'met' if met else 'MISSED'} |")
    return all(met for _, _, met in targets)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
