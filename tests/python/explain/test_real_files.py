"""Files as people have them: from other locales, systems and profilers."""

import gzip
import json
import re
import sqlite3
from pathlib import Path

import pytest

import abreast as ab

FAULTS = Path(__file__).parents[2] / "traces" / "faults"
GOOD = gzip.decompress((FAULTS / "good.json.gz").read_bytes()).decode()


@pytest.fixture
def explain_text(tmp_path):
    def from_text(text):
        (tmp_path / "trace.json").write_text(text)
        return ab.explain(tmp_path / "trace.json")

    return from_text


def test_decimal_commas_read_as_points(explain_text):
    assert str(ab.explain(FAULTS / "comma_decimals.json.gz")) == str(explain_text(GOOD))
    with_fractions = re.sub(r'("(?:ts|dur)": \d+)(\.\d+)?', r"\1.75", GOOD)
    assert str(explain_text(with_fractions.replace(".75", ",75"))) == str(explain_text(with_fractions))


@pytest.mark.parametrize("value", ["", "nan", "-inf", "1.234,5", "1 234", "0x1F", '"a "b" c"', "[0,5, x]", "{1: 2}"])
def test_a_broken_field_that_is_not_needed_costs_nothing(explain_text, value):
    broken = GOOD.replace('"warps per SM": 0.148148', f'"warps per SM": {value}')
    assert broken != GOOD
    assert str(explain_text(broken)) == str(explain_text(GOOD))


def test_a_report_that_lost_many_events_says_so_first(explain_text):
    report = explain_text(re.sub(r'("cat": "kernel",.*?"ts": )', r"\1?", GOOD, flags=re.DOTALL))
    assert str(report).startswith("! The trace is damaged: 20 of its")
    assert report.notes[0].startswith("The trace is damaged: 20 of its")


@pytest.mark.parametrize("path", [r"C:\Users\me\lib\loop.py", r"D:\temp\new\run.py", r"src\utils\loop.py"])
@pytest.mark.parametrize("is_escaped", [False, True])
def test_a_windows_path_is_the_place(explain_text, path, is_escaped):
    report = explain_text(GOOD.replace("lib/loop.py", json.dumps(path)[1:-1] if is_escaped else path))
    assert report.findings[0].location == f"{path}:7 in step"


def test_a_librarys_frame_on_windows_is_no_place(explain_text):
    report = explain_text(GOOD.replace("lib/loop.py", r"C:\venv\Lib\site-packages\torch\optim.py"))
    assert report.findings[0].location is None


def test_a_trace_of_jax_is_read():
    report = ab.explain(FAULTS / "jax.json.gz")
    (gpu,) = report.devices
    assert (gpu.id, gpu.kernels, gpu.copies) == (0, 40, 10)
    assert report.findings[0].cause == "host-bound"
    assert not any("no launch call" in note for note in report.notes)


@pytest.mark.parametrize(
    ("trace", "words"),
    [
        ({"rocprofiler-sdk-tool": [{}]}, "rocprof's own JSON"),
        ({"traceEvents": [{"ph": "X", "ts": "1", "dur": "2", "args": {"BeginNs": "1000"}}]}, "rocprof's own JSON"),
        ({"traceEvents": [{"ph": "X", "cat": "cuda_profiler_range", "ts": 1, "dur": 2}]}, "a trace of counters"),
        ({"traceEvents": [{"ph": "C", "name": "GPU 0 Utilization", "ts": 1}]}, "a trace of counters"),
    ],
)
def test_traces_that_cannot_be_explained_are_refused_by_name(explain_text, trace, words):
    with pytest.raises(ab.TraceError, match=words):
        explain_text(json.dumps(trace))


def test_faults_on_managed_memory_are_a_cause_and_prefetches_are_not(tmp_path):
    (finding,) = ab.explain(FAULTS / "migrations.sqlite.gz").findings
    assert (finding.cause, "cudaMemPrefetchAsync" in finding.fix) == ("page-migration", True)
    # 1.76 ms of the kernel's 2 are stalls, and its 1.3 MB would take 0.03.
    assert finding.speedup == pytest.approx(2 / (2 - 1.76 + 0.03), rel=0.03)

    prefetched = tmp_path / "prefetched.sqlite"
    prefetched.write_bytes(gzip.decompress((FAULTS / "migrations.sqlite.gz").read_bytes()))
    database = sqlite3.connect(prefetched, isolation_level=None)
    database.execute("UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET migrationCause = 1")
    database.close()
    assert not ab.explain(prefetched).findings


def test_pinned_copies_are_as_fast_as_the_cards_bus():
    (finding,) = ab.explain(FAULTS / "t4_pageable.json.gz").findings
    assert (finding.cause, finding.speedup) == ("pageable-copy", pytest.approx(3, rel=0.05))


def test_a_blocked_host_is_not_said_to_be_launching():
    assert "the host was blocked in cudaMemcpy." in ab.explain(FAULTS / "blocked_called_cpu.json.gz").notes[0]
