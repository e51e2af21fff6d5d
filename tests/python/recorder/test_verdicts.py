"""The verdict on a recorded program names the one line to change."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from recordings import PRETENDED, events, needs_the_build, python, recorded

pytestmark = [needs_the_build, pytest.mark.usefixtures("in_a_folder")]

SOLVER = """
start()
u, v = allocate(), allocate()
def python_work():
    until = time.perf_counter() + 500e-6
    while time.perf_counter() < until: pass
def sweep(a, b, number):
    python_work()
    kernel("cupy_sweep", a, b, number, us=3)
def step(
    number,
):
    source = '''
for (int i = 0; i < n; ++i) {{}}
def decoy(): '''
    for _ in range(8):
        sweep(u, v, {number})
    sweep(v, u, 0)
    {inside}
def epoch(first):
    for number in range(first, first + 30):
        step(number)
        {outside}
for first in 0, 30:
    epoch(first)
wait()
"""


def verdict_on(number="0", inside="", outside=""):
    return recorded(*python(SOLVER.format(number=number, inside=inside, outside=outside)))[1].verdict


def verdict_for(script):
    return recorded(*python(f"start()\nx = allocate()\n{script}\nwait()"))[1].verdict


def line_of(text):
    return next(n for n, line in enumerate(Path("solver.py").read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("outside", ["", "wait()"])
def test_the_function_that_makes_a_step_is_named_by_its_line(outside):
    verdict = verdict_on(outside=outside)
    assert (verdict.action, verdict.steps) == ("replay", 60)
    assert verdict.location == f"solver.py:{line_of('def step(')} in step"
    assert "cannot replay" not in verdict.advice
    assert verdict.step_us > 4400
    assert verdict.step_us / verdict.possible_us == pytest.approx(verdict.replay_speedup, rel=0.01)
    assert verdict.replay_speedup > 3 > verdict.run_speedup


def test_the_advice_can_be_followed_as_it_is_printed(monkeypatch):
    decorator, function, file, line, importing = re.fullmatch(
        r"Write `(.+)` above `(.+)`, at (.+):(\d+), with `(.+)`\.", verdict_on().advice
    ).groups()
    lines = Path(file).read_text().splitlines()
    assert lines[int(line) - 1].startswith(function)
    lines.insert(int(line) - 1, decorator)
    Path(file).write_text(
        "\n".join([importing, *lines, "print(*(hasattr(f, 'replayed') for f in (sweep, step, epoch)))"])
    )
    monkeypatch.setenv("ABREAST_DEVICE", "cpu")
    assert subprocess.check_output([sys.executable, file], text=True) == "False True False\n"


def test_a_wait_inside_the_step_is_named():
    verdict = verdict_on(inside="wait()")
    assert verdict.location == f"solver.py:{line_of('def step(')} in step"
    assert "cannot replay the cuStreamSynchronize at pretend.py:" in verdict.advice


def test_a_number_that_changes_is_named():
    verdict = verdict_on(number="number")
    assert verdict.action == "replay"
    assert "the number that changes in the launch" in verdict.advice


@pytest.mark.parametrize("caller", ["def run():\n    return", "run = lambda:"])
def test_a_function_with_a_short_loop_of_its_own_is_replayed_whole(caller):
    verdict = verdict_for(f"""
def step():
    for _ in range(10):
        time.sleep(100e-6); gpu.pretend_launch(1, b"cupy_a", 1, 3)
{caller} [step() for _ in range(10)]
run(), run()""")
    assert verdict.location == f"solver.py:{line_of('def step')} in step"


def test_the_hosts_work_between_calls_of_the_function_stays():
    verdict = verdict_for("""
def step():
    for _ in range(10): kernel("cupy_a", x, us=3)
for _ in range(30):
    time.sleep(0.01)
    step()""")
    assert verdict.replay_speedup < 1.3


def test_each_call_of_a_small_function_is_paid_for_where_a_step_has_many():
    verdict = verdict_for("""
def step():
    time.sleep(1e-5); gpu.pretend_launch(1, b"cupy_a", 1, 1)
    time.sleep(1e-5); gpu.pretend_launch(1, b"cupy_b", 1, 1)
for number in range(1000):
    step()
    if number % 50 == 0: gpu.pretend_launch(1, b"cupy_check", 1, 1)""")
    assert (verdict.location, verdict.steps) == (f"solver.py:{line_of('def step')} in step", 20)
    assert verdict.possible_us > 50 * 8


def test_one_lines_many_launches_are_one_call():
    launches = "; ".join(["time.sleep(1e-5); gpu.pretend_launch(1, b'cupy_a', 1, 1)"] * 40)
    verdict = verdict_for(f"""
def step():
    {launches}
for _ in range(30):
    step()
    gpu.pretend_launch(1, b"cupy_check", 1, 1)""")
    assert (verdict.action, verdict.steps) == ("replay", 30)
    assert verdict.possible_us < 40 * 8


def test_a_function_that_sets_up_its_own_loop_is_not_replayed_whole():
    verdict = verdict_for("""
def solve():
    allocate()
    for _ in range(200):
        time.sleep(1e-4); kernel("cupy_a", x, us=3)
        time.sleep(1e-4); kernel("cupy_b", x, us=3)
        time.sleep(1e-4); kernel("cupy_c", x, us=3)
for _ in range(2): solve()""")
    assert f"Make the body of the loop at solver.py:{line_of('range(200)')} " in verdict.advice


@pytest.mark.parametrize(
    "step", ["def step():\n    {}; yield\ncall = lambda: list(step())", "class call:\n  def __init__(self): {}"]
)
def test_generators_and_constructors_are_not_named(step):
    launches = "; ".join(f"time.sleep(1e-4); gpu.pretend_launch(1, b'cupy_{n}', 1, 3)" for n in range(9))
    assert "Make the body of the loop" in verdict_for(step.format(launches) + "\nfor _ in range(30): call()").advice


def test_numbers_that_come_again_in_a_second_run_still_change():
    verdict = verdict_for("""
def step(number):
    for name in "abcdefgh": time.sleep(1e-4); kernel("cupy_" + name, x, number, us=3)
for _ in range(3):
    for number in range(20): step(number)""")
    assert "the number that changes" in verdict.advice


def test_a_small_upload_is_replayed_unless_it_changes():
    verdict = verdict_for("""
def step():
    copy(x, HOST, 4)
    for name in "abcdefgh": time.sleep(1e-4); kernel("cupy_" + name, x, us=3)
for _ in range(30): step()""")
    assert ("If the data of the upload" in verdict.advice, "cannot replay" in verdict.advice) == (True, False)


def test_a_loop_with_no_function_must_get_one():
    verdict = verdict_for("""
def main():
    for _ in range(60):
        time.sleep(100e-6); gpu.pretend_launch(1, b"cupy_a", 1, 3)
        time.sleep(100e-6); gpu.pretend_launch(1, b"cupy_b", 1, 3)
        time.sleep(100e-6); gpu.pretend_launch(1, b"cupy_c", 1, 3)
main()""")
    assert f"Make the body of the loop at solver.py:{line_of('for _')} a function" in verdict.advice


def test_a_source_with_windows_line_ends_and_a_mark_reads_the_same():
    command = python(SOLVER.format(number="0", inside="", outside=""))
    Path("solver.py").write_bytes(b"\xef\xbb\xbf" + Path("solver.py").read_bytes().replace(b"\n", b"\r\n"))
    assert recorded(*command)[1].verdict.location == f"solver.py:{line_of('def step(')} in step"


INDEPENDENT = """
{first}
start()
for x in [allocate() for _ in range(30)]: kernel("{name}", x, us=10_000)
wait()
"""


def test_run_is_advised_where_it_can_prove_independence():
    verdict = recorded(*python(INDEPENDENT.format(first="", name="_ZN8__main__5churnB2v1Ev")))[1].verdict
    assert (verdict.action, verdict.run_speedup > 10) == ("run", True)
    assert "`abreast run --`" in verdict.advice


def test_run_is_not_advised_for_kernels_whose_ptx_it_cannot_get():
    verdict = recorded(*python(INDEPENDENT.format(first="", name="cupy_churn")))[1].verdict
    assert (verdict.action, verdict.cause, verdict.run_speedup < 1.05) == ("change", "same-stream", True)
    assert "cupy.cuda.Stream" in verdict.advice


def test_the_library_is_the_one_that_the_process_has_loaded():
    Path("pycuda").mkdir()
    Path("pycuda/_driver.so").write_bytes((PRETENDED / "cuda/libcuda.so.1").read_bytes())
    report = recorded(*python(INDEPENDENT.format(first="ctypes.CDLL('./pycuda/_driver.so')", name="churn")))[1]
    assert [each["args"]["detail"] for each in events(name="library")] == ["PyCUDA"]
    assert "pycuda.driver.Stream()" in report.findings[0].fix
