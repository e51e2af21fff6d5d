"""`abreast run`, on a driver that logs its calls."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import abreast as ab

BUILT = Path(ab._core.__file__).parents[2] / "tests" / "gate"
LAUNCHER = BUILT / "launcher"

pytestmark = [
    pytest.mark.skipif(not LAUNCHER.exists(), reason="The logging driver is only in a build of the source tree."),
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="The gate steps aside on one core."),
]


@pytest.fixture
def run(tmp_path):
    def behind_the_gate(*program, options=(), **variables):
        report = tmp_path / "report.json"
        command = [sys.executable, "-m", "abreast", "run", "--json", report, *options, "--", *program]
        environment = os.environ | {"LD_LIBRARY_PATH": str(BUILT / "driver")} | variables
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        result.report = json.loads(report.read_text() or "null")
        return result

    return behind_the_gate


def alone(*program):
    return subprocess.check_output(program, text=True, env=os.environ | {"LD_LIBRARY_PATH": str(BUILT / "driver")})


def without_shapes(log):
    """Those that a launch undoes at once may be left out."""
    return re.sub("^block.*\n(?=launch 1 )", "", log, flags=re.MULTILINE)


@pytest.mark.parametrize("way", ["linked", "dlsym", "table", "pycuda"])
def test_launches_are_held_however_the_driver_is_reached_and_it_gets_the_same_calls(run, way):
    result = run(LAUNCHER, way)
    assert (result.returncode, without_shapes(result.stdout)) == (0, without_shapes(alone(LAUNCHER, way)))
    assert result.stdout.startswith("launch 900 failed\n")
    assert result.stdout.endswith("(999) on 0 in 1\n0.5 1234567\n")
    assert result.report["launches"] == 1000
    assert result.report["held"] > 100
    assert f"abreast: {result.report['held']} of 1000 launches were held." in result.stderr


def test_forked_children_and_those_of_a_shell_have_gates_of_their_own(run):
    program = "sh", "-c", f"{LAUNCHER} table fork && {LAUNCHER} linked"
    result = run(*program, options=["--quiet"])
    assert (result.returncode, result.stderr, result.stdout) == (0, "", alone(*program))
    assert result.report["launches"] == 3000


@pytest.mark.parametrize(
    ("program", "variables", "reason", "words"),
    [
        ((LAUNCHER, "linked"), {"CUDA_LAUNCH_BLOCKING": "1"}, "blocking_launches", "Unset it"),
        (("taskset", "-c", str(min(os.sched_getaffinity(0))), LAUNCHER, "linked"), {}, "one_core", "only one core"),
        ((BUILT / "launcher_of_the_future", "linked"), {}, "unseen_calls", "cannot be seen"),
    ],
)
def test_where_it_steps_aside_it_says_why(run, program, variables, reason, words):
    result = run(*program, **variables)
    assert result.stdout == alone(*program)
    assert (result.report["held"], reason in result.report["passed"], words in result.stderr) == (0, True, True)


def test_exit_codes_and_signals_are_passed_on(run):
    result = run("sh", "-c", "exit 7")
    assert (result.returncode, result.stderr) == (7, "abreast: The program launched no kernel.\n")
    assert run("sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM
    assert run("no-such-program").returncode == 127


def test_other_look_ups_are_left_alone(run):
    script = "import ctypes, numpy; print(ctypes.CDLL(None).abs(-3), hasattr(ctypes.CDLL('libm.so.6'), 'cuInit'))"
    assert run(sys.executable, "-c", script).stdout == "3 False\n"


def test_with_no_driver_the_program_just_runs(run):
    if ab.device_info().is_gpu:
        pytest.skip("There is a driver.")
    result = run("sh", "-c", 'echo "[$LD_PRELOAD]"', LD_LIBRARY_PATH="", LD_PRELOAD="")
    assert (result.stdout, result.report["gate"]) == ("[]\n", False)
    assert "The program ran as it is. No NVIDIA driver" in result.stderr


def test_a_wrong_command_is_refused_before_the_program_runs(tmp_path):
    for arguments, words in [
        ([], "needs a program"),
        (["--json", tmp_path / "no/r.json", "echo", "ran"], "another path"),
    ]:
        result = subprocess.run([sys.executable, "-m", "abreast", "run", *arguments], capture_output=True, text=True)
        assert (result.returncode, result.stdout, words in result.stderr) == (2, "", True)


def test_the_gate_has_every_function_that_the_toolkit_lets_a_program_link():
    def functions(library):
        return set(subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).split())

    stub = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
    if not stub.exists():
        pytest.skip("There is no CUDA toolkit.")
    drivers = {name for name in functions(stub) if re.match("cu(?!.*(GL|VDPAU))", name)}  # cuda.h has no graphics
    assert "cuLinkComplete" in drivers
    assert drivers - functions(BUILT.parents[1] / "lib" / "abreast" / "libabreast_gate.so") == set()
