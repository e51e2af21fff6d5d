"""`abreast run`, on a driver that logs its calls."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import abreast as ab

BUILT = Path(ab._core.__file__).parents[2] / "tests" / "gate"
LAUNCHER = BUILT / "launcher"
STAND_INS = Path(__file__).parents[1] / "gate" / "stand_ins"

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


def alone(*program, **variables):
    environment = os.environ | {"LD_LIBRARY_PATH": str(BUILT / "driver")} | variables
    return subprocess.check_output(program, text=True, env=environment)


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
        (["--replay", "solver.py:step", "echo", "ran"], "as in solver:step"),
        (["--replay", "step", "echo", "ran"], "as in solver:step"),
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


@pytest.fixture
def run_script(run, tmp_path):
    def from_text(text, options=(), **variables):
        script = tmp_path / "solver.py"
        script.write_text(textwrap.dedent(text))
        path = os.pathsep.join([str(STAND_INS), str(tmp_path), os.environ.get("PYTHONPATH", "")])
        result = run(sys.executable, script, options=options, PYTHONPATH=path, **variables)
        assert result.returncode == 0, result.stderr
        result.alone = lambda: alone(sys.executable, script, PYTHONPATH=path)
        return result

    return from_text


PYCUDA_LOOP = """
    import numpy as np
    from pycuda import driver, gpuarray

    kernel, stream = driver.Function(7, twist={twist}), driver.Stream()
    array = gpuarray.GPUArray(driver.DeviceAllocation(64))
    for n in range(200):
        if n % 50 == 49:
            array.gpudata = n
        try:
            given = np.int16(-n), array if n % 2 else driver.DeviceAllocation(n), np.float64(n / 3), np.float32(n)
            kernel(*given, block=(2048 if n == 150 else 32, 1, 1), grid=(1 + n % 3,), stream=stream if n % 5 else None)
        except driver.Error as error:
            print(n, repr(error), flush=True)
    driver.print_log()
    """


def test_pycudas_launches_take_the_shortcut_and_give_the_driver_the_same(run_script):
    result = run_script(PYCUDA_LOOP.format(twist=0))
    assert result.stdout == result.alone()
    assert result.stdout.startswith("150 Error(1)\n")
    assert result.report["native"] == 198  # one taught it, and one failed


def test_every_numpy_scalar_reaches_the_driver_as_pycuda_packs_it(run_script):
    result = run_script("""
        import numpy as np
        from pycuda import driver

        bits = np.frombuffer(bytes(range(100, 196)) + bytes.fromhex("0100807f 0100c0ff"), np.uint8)
        for code in "bBhHiIlLqQfd":
            values = bits.view(code)[-12:]
            kernel = driver.Function(4)
            for value in values:
                kernel(np.int64(1), *[value] * (8 // values.itemsize), block=(32, 1, 1))
        driver.print_log()
        """)
    assert result.stdout == result.alone()
    assert result.report["native"] == 12 * 11


def test_a_library_that_is_seen_to_pack_otherwise_keeps_its_own_launches(run_script):
    result = run_script(PYCUDA_LOOP.format(twist=1))
    assert (result.stdout, result.report["native"]) == (result.alone(), 0)


def test_an_unknown_version_keeps_its_own_launches_and_that_is_said(run_script):
    result = run_script(PYCUDA_LOOP.format(twist=0), PYCUDA_VERSION="2099.1")
    assert (result.stdout, result.report["native"]) == (result.alone(), 0)
    assert "PyCUDA 2099.1 kept its own launches" in result.stderr


def test_a_command_without_the_python_package_says_so_only_to_python(run_script, tmp_path):
    for file in "bin/abreast", "lib/abreast/libabreast_gate.so":
        (tmp_path / file).parent.mkdir(parents=True)
        shutil.copy(BUILT.parents[1] / file, tmp_path / file)

    def notes(*program):
        alone(tmp_path / "bin/abreast", "run", "--json", tmp_path / "bare.json", "--", *program, PYTHONPATH=STAND_INS)
        return json.loads((tmp_path / "bare.json").read_text())["notes"]

    assert "Python" not in run_script(PYCUDA_LOOP.format(twist=0)).report["notes"]
    assert "installed without the Python package" in notes(sys.executable, tmp_path / "solver.py")["Python"]
    assert notes(LAUNCHER, "linked") == {}


def test_urgent_covers_another_librarys_launches_and_streams(run_script):
    result = run_script(
        """
        import numpy as np
        from pycuda import driver
        import abreast as ab

        kernel = driver.Function(1)
        with ab.urgent():
            with ab.urgent():
                driver.Stream()
            kernel(np.int32(1), block=(1, 1, 1))
        driver.Stream()
        kernel(np.int32(2), block=(1, 1, 1))
        driver.print_log()
        """,
        ABREAST_DEVICE="cpu",
    )
    calls = [line.partition(" on ")[0] for line in result.stdout.splitlines()[:-1]]
    launch = "launch 1 1 1 1 1 1 0"
    assert calls == ["stream of priority -5", "priority -5", f"{launch} (1)", "stream", f"{launch} (2)"]


def test_replay_wraps_functions_as_a_decorator_would(run_script, tmp_path):
    (tmp_path / "models.py").write_text("class Model:\n    def step(self): ...\n\nearly = Model.step\n")
    targets = "solver:step", "models:Model.step", "solver:missing", "models:Model.missing"
    result = run_script(
        """
        import models

        def step(): ...
        kept = step
        print(type(kept).__name__, type(models.early).__name__)
        """,
        options=[f"--replay={each}" for each in targets],
    )
    assert result.stdout == "Replayed Replayed\n"
    notes = [result.report["notes"][each] for each in targets]
    assert notes[:2] == ["was replayed 0 times"] * 2
    assert notes[2].startswith("was never defined")
    assert notes[3] == "could not be replayed: KeyError: 'missing'"


def test_nothing_is_traced_once_the_function_has_been_wrapped(run_script):
    script = "import sys\ndef step(): ...\nprint(sys.gettrace(), __import__)"
    assert run_script(script, options=["--replay", "__main__:step"]).stdout == "None <built-in function __import__>\n"


def test_a_programs_own_sitecustomize_and_path_are_kept(run_script, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('own')")
    result = run_script("import sys, sitecustomize; print(sitecustomize.__file__, sys.path, 'numpy' in sys.modules)")
    assert result.stdout == "own\n" + result.alone()  # the command's own Python has run it too
    assert result.alone().startswith("own\n")


def test_a_daemon_thread_may_be_launching_when_the_program_ends(run_script):
    for _ in range(3):
        result = run_script("""
            import ctypes, threading, time
            import numpy as np
            from pycuda import driver

            def launch():
                driver.cuda.cuCtxPushCurrent_v2(ctypes.c_void_p(1))
                kernel = driver.Function(1, twist=1)
                while True:
                    kernel(np.int32(1), block=(1, 1, 1))

            threading.Thread(target=launch, daemon=True).start()
            time.sleep(0.05)
            """)
        assert result.report["launches"] > 0
