"""A verdict's advice, carried out as it is printed, keeps the results and gains what it said."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import abreast as ab

TIMED = """
import hashlib, time
for _ in range(20):
    step()
result()
start = time.perf_counter()
for _ in range(STEPS):
    step()
print(hashlib.sha256(result().tobytes()).hexdigest(), time.perf_counter() - start)
"""

SOLVER = """import cupy as cp
STEPS = 500
u = cp.linspace(0, 1, 10_000).reshape(100, 100) ** 2
v = u.copy()
def step():
    v[1:-1] = 0.5 * (u[2:] + u[:-2])
    u[1:-1] = 0.5 * (v[2:] + v[:-2])
    u[:, 1:-1] = 0.5 * (u[:, 2:] + u[:, :-2])
    v[:] = u * 0.999
result = u.get
"""

INDEPENDENT = """import numpy as np, pycuda.autoinit
from pycuda import compiler, gpuarray
STEPS = 10
churn = compiler.SourceModule('''__global__ void churn(float* x) {
  for (int turn = 0; turn < 1000000; ++turn) x[threadIdx.x] = fmaf(x[threadIdx.x], 0.999f, 1);
}''').get_function("churn")
arrays = [gpuarray.to_gpu(np.full(32, n, np.float32)) for n in range(16)]
def step():
    for x in arrays:
        churn(x, block=(32, 1, 1))
result = arrays[-1].get
"""

MANAGED = """import ctypes, cupy as cp, numpy as np
cp.cuda.set_allocator(cp.cuda.malloc_managed)
x = cp.empty(1 << 24)
on_the_host = np.ctypeslib.as_array((ctypes.c_double * x.size).from_address(x.data.ptr))
for _ in range(8):
    on_the_host[:] = 1
    x += 1
    cp.cuda.runtime.deviceSynchronize()
"""


@pytest.fixture
def profile(tmp_path, monkeypatch):
    def record(source):
        Path("solver.py").write_text(source)
        command = [sys.executable, "-m", "abreast", "profile", "-o", "trace.json", sys.executable, "solver.py"]
        subprocess.run(command, capture_output=True, check=True)
        return ab.explain("trace.json")

    monkeypatch.chdir(tmp_path)
    return record


def timed(*before):
    digest, seconds = subprocess.check_output([*before, sys.executable, "solver.py"], text=True).split()
    return digest, float(seconds)


def test_replay_is_put_above_the_function_that_is_named(cp, profile):
    report = profile(SOLVER + TIMED)
    assert "same-stream" not in [each.cause for each in report.findings]
    decorator, function, line, importing = re.fullmatch(
        r"Write `(.+)` above `(.+)`, at solver.py:(\d+), with `(.+)`\.", report.verdict.advice
    ).groups()
    digest, seconds = timed()
    lines = Path("solver.py").read_text().splitlines()
    assert lines[int(line) - 1].startswith(function)
    lines.insert(int(line) - 1, decorator)
    Path("solver.py").write_text("\n".join([importing, *lines, "assert step.replayed > STEPS"]))
    assert timed() == (digest, pytest.approx(seconds / report.verdict.replay_speedup, rel=0.3))


def test_run_is_put_before_the_command(pycuda, profile):
    report = profile(INDEPENDENT + TIMED)
    assert (report.findings[0].cause, report.findings[0].assumes_independence) == ("same-stream", False)
    command = [sys.executable, "-m", *shlex.split(re.match(r"Put `(.+)` before", report.verdict.advice)[1])]
    digest, seconds = timed()
    timed(*command)  # its kernel is compiled again in the background, and then kept
    assert timed(*command) == (digest, pytest.approx(seconds / report.verdict.run_speedup, rel=0.3))


def test_faults_on_managed_memory_are_recorded(cp, profile):
    (finding,) = (each for each in profile(MANAGED).findings if each.cause == "page-migration")
    assert "cupy.cuda.runtime.memPrefetchAsync" in finding.fix
