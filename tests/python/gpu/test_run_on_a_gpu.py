"""Programs print the same under `abreast run`, and what works only under it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import abreast as ab

PROGRAMS = Path(__file__).with_name("unchanged_programs.py")
AWKWARD = Path(ab._core.__file__).parents[2] / "tests" / "gate" / "awkward_programs"


@pytest.fixture
def run(tmp_path):
    def behind_the_gate(*program, options=()):
        report = tmp_path / "report.json"
        command = [sys.executable, "-m", "abreast", "run", "--json", report, *options, "--", *program]
        output = subprocess.check_output(command, text=True, timeout=100)
        return output, json.loads(report.read_text())

    return behind_the_gate


@pytest.fixture
def run_script(run, tmp_path):
    def from_text(text, options=()):
        (tmp_path / "solver.py").write_text(textwrap.dedent(text))
        return run(sys.executable, tmp_path / "solver.py", options=options)

    return from_text


@pytest.mark.parametrize(
    ("library", "name", "path"),
    [
        ("cp", "cupy_libraries", "held"),
        ("cp", "cupy_streams_and_events", "held"),
        ("pycuda", "pycuda_arguments", "native"),
        ("cuda", "numba_arguments", "native"),
        ("torch", "torch_training", "held"),
        ("torch", "torch_with_its_own_graph", "held"),
        ("torch", "triton_kernel", "held"),
        ("torch", "nccl_sums", "held"),
        ("torch", "jax_steps", "launches"),  # its stream callbacks make the gate step aside
    ],
)
def test_another_librarys_program_prints_the_same(request, run, monkeypatch, tmp_path, library, name, path):
    request.getfixturevalue(library)
    if name == "jax_steps":
        pytest.importorskip("jax_plugins")
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_autotune_level=0")
    monkeypatch.setenv("MEETING_FILE", str(tmp_path / "behind"))
    output, report = run(sys.executable, PROGRAMS, name)
    alone = os.environ | {"MEETING_FILE": str(tmp_path / "alone")}
    assert output == subprocess.check_output([sys.executable, PROGRAMS, name], text=True, env=alone)
    assert report[path] > (report["launches"] / 3 if path == "native" else 0), report


AWKWARD_NAMES = """polling spinning held_by_the_host bad_launches variables hidden_addresses printing events own_graphs
    special_launches managed downloading reallocating resetting threads shared_with_a_child"""


@pytest.mark.parametrize("name", AWKWARD_NAMES.split())
def test_an_awkward_program_gets_graphs_and_prints_the_same(cp, run, name):
    output, report = run(AWKWARD, name)
    assert output == subprocess.check_output([AWKWARD, name], text=True)
    assert report["held" if name == "own_graphs" else "graphed"] > 1000  # that one leaves the GPU no pause for a build


def test_replay_is_applied_from_outside(cp, run_script):
    output, report = run_script(
        """
        import cupy as cp

        def step(u):
            u[1:] += u[:-1] * 0.5

        u = cp.ones(4)
        for _ in range(100):
            step(u)
        print(u[1])
        """,
        options=["--replay", "solver:step"],
    )
    assert output == "51.0\n"
    assert int(report["notes"]["solver:step"].split()[2]) > 90


def test_another_library_may_touch_any_array_inside_a_scope(cp, run_script):
    output, _ = run_script("""
        import warnings
        import cupy as cp
        import abreast as ab

        warnings.simplefilter("error")
        add = ab.kernel("__global__ void add(float* x) { x[threadIdx.x] += 1; }")
        through = cp.RawKernel('extern "C" __global__ void twice(float** x) { (*x)[threadIdx.x] *= 2; }', "twice")
        x = cp.zeros(32, "f4")
        table = cp.array([x.data.ptr], "u8")
        seen = []
        for turn in range(10):
            x[:] = 0
            with ab.concurrent():
                add[1, 32](x)
                if turn > 5:  # later than a scope is watched without the gate
                    through((1,), (32,), (table,))
                    add[1, 32](x)
                    x += 1
                    add[1, 32](x)
                    seen.append(float(x[3]))
                add[1, 32](x)
            seen.append(float(x[3]))
        print(seen)
        """)
    assert output == f"{[2.0] * 6 + [5.0, 6.0] * 4}\n"


def test_pycudas_launches_and_streams_pass_a_large_kernel_when_urgent(pycuda, run_script):
    output, report = run_script("""
        import contextlib, statistics, time
        import pycuda.autoinit
        from pycuda import compiler, driver
        import abreast as ab

        spin = compiler.SourceModule(
            "__global__ void spin() { for (auto start = clock64(); clock64() - start < 40000;); }"
        ).get_function("spin")
        large, small = driver.Stream(), driver.Stream()
        with ab.urgent():
            made_urgent = driver.Stream()

        def latency(stream, scope):
            spin(block=(1024, 1, 1), grid=(100_000, 1), stream=large)
            time.sleep(0.001)
            start = time.perf_counter()
            with scope():
                spin(block=(1024, 1, 1), stream=stream)
            stream.synchronize()
            taken = time.perf_counter() - start
            large.synchronize()
            return taken

        for way in (small, contextlib.nullcontext), (small, ab.urgent), (made_urgent, contextlib.nullcontext):
            print(statistics.median(latency(*way) for _ in range(9)))
        """)
    plain, *urgent = map(float, output.split())
    print(output)
    assert max(urgent) < plain / 10
    assert report["passed"]["urgent"] == 9
