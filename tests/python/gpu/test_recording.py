"""Recording with the real CUPTI."""

import json
import subprocess
import sys
import textwrap

import pytest

import abreast as ab

PRELUDE = """import os, sys, time, cupy as cp
work = cp.RawKernel('extern "C" __global__ void work(int ns) { __nanosleep(ns); }', "work")
def launch(count):
    for _ in range(count): work((1,), (32,), (cp.int32(500_000),))
    cp.cuda.runtime.deviceSynchronize()
"""


@pytest.fixture
def profile(cp, tmp_path, monkeypatch):
    def run(script):
        (tmp_path / "solver.py").write_text(PRELUDE + textwrap.dedent(script))
        command = [sys.executable, "-m", "abreast", "profile", "-o", "trace.json", sys.executable, "solver.py"]
        return subprocess.run(command, capture_output=True, text=True, timeout=100, cwd=tmp_path)

    return run


def test_streams_events_ranges_and_lines_are_kept(profile, torch, tmp_path):
    result = profile("""
        import torch
        plain, urgent = cp.cuda.Stream(), torch.cuda.Stream(priority=-1)
        with torch.cuda.nvtx.range("step"):
            with plain: work((1,), (32,), (cp.int32(500_000),))
            theirs = cp.cuda.Stream.from_external(urgent)
            theirs.wait_event(plain.record())
            with theirs: launch(1)
    """)
    assert result.returncode == 0, result.stderr
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    streams = {
        (each["args"]["detail"], each["args"]["priority"]): each["args"]["stream"]
        for each in events
        if each["name"] == "thread_name"
    }
    (wait,) = (each["args"] for each in events if each["name"].endswith("StreamWaitEvent") and "site" in each["args"])
    assert (wait["waiting stream"], wait["wait_on_stream"]) == (streams["non-blocking", -1], streams["blocking", 0])
    assert wait["site"] == "solver.py:12"
    assert [each["name"] for each in events if each["cat"] == "user_annotation"] == ["step"]


@pytest.mark.parametrize(
    ("ending", "least"), [("pass", 2000), ("os._exit(1)", 2000), ("os.abort()", 2000), ("os.kill(os.getpid(), 9)", 500)]
)
def test_work_before_the_end_is_explained(profile, tmp_path, ending, least):
    profile(f"import resource; resource.setrlimit(4, (0, 0))\nfor _ in range(200): launch(10)\n{ending}")
    assert least <= ab.explain(tmp_path / "trace.json").devices[0].kernels <= 2000


def test_child_processes_are_recorded(profile, tmp_path):
    profile("""
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(2) as pool: pool.map(launch, [3, 4])
    """)
    assert ab.explain(tmp_path / "trace.json").devices[0].kernels == 7


def test_a_program_with_its_own_profiler_is_told(profile, torch):
    result = profile("""
        import torch
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]): launch(50)
    """)
    assert result.returncode == 0
    assert "CUPTI serves one profiler at a time" in " ".join(result.stderr.split())


def test_in_process_a_callback_has_its_librarys_kernels(cp):
    x = cp.ones(1 << 20)
    (x * 2).sum()
    for _ in range(2):
        with ab.profile() as p:
            ab.task(lambda _: (x * 2).sum(), reads=[x], name="double")
        (task,) = p.tasks
        assert (task.name, task.stream is not None) == ("double", True)
        assert p.report.devices[0].kernels >= 2
