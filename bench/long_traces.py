"""What long traces cost: the time that `abreast profile` takes after a run, and the memory for a SQLite export.

Usage: long_traces.py BUILD_FOLDER. It needs no GPU. Exits with 1 if a target is missed.
"""

import contextlib
import gzip
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from explain import run

RUNS = 3
LAUNCHES = 1_300_000
MOST_SECONDS = 5
MOST_MEMORY = 2
EXPORT = Path(__file__).parents[1] / "tests/traces/faults/migrations.sqlite.gz"
# The sample lacks these, which Nsight Systems writes for every kernel. Their values are of the usual sizes.
MORE_COLUMNS = {"greenContextId": 0, "mangledName": 1000, "launchType": 1, "cacheConfig": 3, "localMemoryPerThread": 0}
MORE_COLUMNS |= {"localMemoryTotal": 1 << 25, "gridId": 100_000, "sharedMemoryExecuted": 1 << 15}


def seconds_after_a_run(build: Path, folder: Path, between_waits: int) -> float:
    pretended = build / "tests/recorder"
    variables = {"ABREAST_CUDA_ROOT": str(pretended / "cupti"), "LD_LIBRARY_PATH": str(pretended / "cuda")}
    program = ["sh", "-c", '"$@" && date +%s.%N', "sh", pretended / "pretend_solver", str(LAUNCHES), str(between_waits)]
    command = [build / "bin/abreast", "profile", "-o", folder / "trace.json.gz", "--", *program]
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | variables)
    seconds = time.time() - float(result.stdout.split()[-1])
    if f"{LAUNCHES + 24:,} kernels" not in result.stderr or "Verdict" not in result.stderr:
        raise RuntimeError(f"The benchmark is void: the report is not whole:\n{result.stderr}")
    return seconds


def write_export(path: Path, launches: int, is_a_loop: bool) -> None:
    """Repeats an export's kernel and its launch."""
    path.write_bytes(gzip.decompress(EXPORT.read_bytes()))
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        choose, database.row_factory = random.Random(0), sqlite3.Row
        for column, value in MORE_COLUMNS.items():
            database.execute(f"ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD COLUMN {column} INTEGER DEFAULT {value}")
        database.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = globalPid + (1 << 48)")
        database.execute("UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET globalTid = globalTid + (1 << 48)")
        kernel = dict(database.execute("SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL").fetchone())
        launch = database.execute(
            "SELECT * FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE correlationId = ?", [kernel["correlationId"]]
        ).fetchone()
        names = [row["id"] for row in database.execute("SELECT id FROM StringIds LIMIT 7")]
        database.execute("DELETE FROM CUPTI_ACTIVITY_KIND_MEMCPY")
        for table, row, delay in ("RUNTIME", dict(launch), 0), ("KERNEL", kernel, 8000):

            def copy(number: int, row: dict[str, object] = row, delay: int = delay) -> list[object]:
                start = kernel["start"] + 10_000 * number + delay
                name = names[number % len(names)] if is_a_loop else choose.choice(names)
                changed = {"start": start, "end": start + 4000, "correlationId": number + 1, "demangledName": name}
                return [changed.get(column, value) for column, value in row.items()]

            database.execute(f"DELETE FROM CUPTI_ACTIVITY_KIND_{table}")
            marks = ", ".join("?" * len(row))
            database.executemany(
                f"INSERT INTO CUPTI_ACTIVITY_KIND_{table} VALUES ({marks})", map(copy, range(launches))
            )


def memory_for_an_export(build: Path, folder: Path, is_a_loop: bool) -> float:
    path, launches = folder / "export.sqlite", 400_000
    write_export(path, launches, is_a_loop)
    result = run(build / "bin/abreast", "explain", "--json", path)
    report = json.loads(result.output)
    if report["devices"][0]["kernels"] != launches or (report["verdict"]["steps"] > 0) != is_a_loop:
        raise RuntimeError("The benchmark is void: the export was not read as it was written")
    return result.peak_bytes / path.stat().st_size


def main(build: Path) -> bool:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for between_waits in 100, 1:
            times = [seconds_after_a_run(build, Path(folder), between_waits) for _ in range(RUNS)]
            name = f"seconds after {LAUNCHES:,} launches, with a wait after each {between_waits}"
            rows.append((name, statistics.median(times), MOST_SECONDS))
        for name, is_a_loop in ("a loop", True), ("work that never repeats", False):
            memory = memory_for_an_export(build, Path(folder), is_a_loop)
            rows.append((f"memory over an export's size, for {name}", memory, MOST_MEMORY))
    print("| cost | measured | target | |\n|---|--:|--:|---|")
    for name, measured, most in rows:
        print(f"| {name} | {measured:.2f} | {most} | {'met' if measured <= most else 'MISSED'} |")
    return all(measured <= most for _, measured, most in rows)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]).resolve()) else 1)
