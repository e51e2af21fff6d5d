"""The step is found, one-off costs stand apart from it, and advice is in the words of the program's library."""

import json
import random
import re
from pathlib import Path

import programs
import pytest
from simulated import Program, kineto, write_kineto

import abreast as ab

PROFILED = Path(__file__).parents[2] / "traces/profiled"


@pytest.fixture
def explain(tmp_path):
    return lambda *programs, **options: ab.explain(write_kineto(tmp_path / "trace", *programs), **options)


def solve(program, steps, names="abc", loads=0):
    for step in range(steps):
        for stream, name in enumerate(names, 20):
            program.launch(stream, 500, name=name, loads=0 if step else loads)
            program.synchronize(stream)
    return program


@pytest.mark.parametrize("names", ["ab", "abc", "aab", "abacabad"])
@pytest.mark.parametrize("steps", [3, 4, 11, 50])
def test_a_step_is_found_whatever_repeats_inside_it(explain, names, steps):
    program = solve(Program(), steps, names)
    verdict = explain(program).verdict
    assert (verdict.steps, verdict.step_us) == (steps, pytest.approx(program.span / steps, rel=0.01))
    assert (verdict.action, verdict.cause) == ("change", "host-sync")
    assert verdict.step_us / verdict.possible_us == pytest.approx(len(names), rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_steps_are_found_among_irregular_work(explain, seed):
    program, choose = Program(), random.Random(seed)
    for _ in range(100):
        solve(program, 1, "abcde")
        if choose.random() < 0.15:
            program.launch(20, 10, name=f"log{choose.randrange(1000)}")
    assert explain(program).verdict.step_us == pytest.approx(program.span / 100, rel=0.05)


def test_work_that_does_not_repeat_is_one_whole(explain):
    program = solve(Program(), 1, "abcdefgh")
    report = explain(program)
    assert (report.verdict.steps, report.verdict.step_us) == (0, pytest.approx(program.span))
    assert str(report).startswith("Verdict\n  The work takes")


def test_a_loop_of_small_kernels_is_no_step_beside_the_real_work(explain):
    program = Program()
    for _ in range(100):
        program.launch(20, 2, name="clear")
    assert explain(solve(program, 1, "abcdefgh")).verdict.steps == 0


def test_the_main_loop_is_the_one_that_lasts_longer(explain):
    program = Program()
    for _ in range(500):
        program.launch(20, 20, name="fill")
    for _ in range(30):
        program.work(5000)
        program.launch(20, 20, name="step")
    assert explain(program).verdict.step_us == pytest.approx(5000, rel=0.05)


def test_overlapping_is_not_advised_where_the_cpu_takes_most_of_the_time(explain):
    program = Program()
    for _ in range(30):
        program.work(5000)
        program.launch(20, 50)
    assert "Only overlapping it with the GPU's gains at most 1.01x" in explain(program).verdict.advice


def test_a_small_load_stands_below_the_steady_state(explain):
    report = explain(solve(Program(), 20, loads=1500))
    assert [each.cause for each in report.findings] == ["host-sync"]
    cost = report.one_off_costs[0]
    assert (cost.cause, cost.duration_us) == ("lazy-load", pytest.approx(3000, rel=0.05))
    assert str(report).index("Verdict") < str(report).index("(host-sync)") < str(report).index("One-off costs")
    assert explain(solve(Program(), 20, loads=1500), from_ms=0).one_off_costs == []


def test_the_last_downloads_are_a_one_off_cost(explain):
    program = solve(Program(), 20)
    program.copy(20, 400_000_000, up=False, pinned=False)
    report = explain(program)
    assert (report.findings[0].cause, [each.cause for each in report.one_off_costs]) == ("host-sync", ["pageable-copy"])


@pytest.mark.parametrize(("up", "down"), [(100, 1), (1, 100), (100, 100)])
def test_pinning_is_worded_for_the_directions_that_take_the_time(explain, up, down):
    program = Program()
    for _ in range(10):
        program.copy(20, up * 100_000, pinned=False)
        program.launch(20, 100, name="cupy_add")
        program.copy(20, down * 100_000, up=False, pinned=False)
    (fix,) = (each.fix for each in explain(program).findings if each.cause == "pageable-copy")
    assert ("x.set(" in fix, "x.get(" in fix) == (up > 1, down > 1)


def test_a_warm_up_that_is_waited_for_is_start_up():
    report = ab.explain(PROFILED / "lazy-load.fixed.json.gz")
    assert "lazy-load" not in [each.cause for each in report.findings]
    assert "lazy-load" in [each.cause for each in report.one_off_costs]


def test_a_long_loop_is_predicted_from_a_sample_unless_its_pace_changes(explain):
    short, long = (explain(solve(Program(), steps)) for steps in (300, 14_000))
    assert (long.verdict.steps, "predicted from 9,999 operations" in str(long.notes)) == (14_000, True)
    assert long.verdict.step_us == pytest.approx(short.verdict.step_us, rel=0.01)
    assert long.findings[0].speedup == pytest.approx(short.findings[0].speedup, rel=0.01)

    program = solve(Program(), 7000)
    program.work(program.now)
    uneven = explain(solve(program, 7000), from_ms=0)
    assert "predicted from" not in str(uneven.notes)
    assert {each.cause: each.speedup for each in uneven.findings}["host-bound"] == pytest.approx(1.5, rel=0.05)


def test_a_functions_own_loop_is_one_call_in_a_trace_that_shows_no_loops(tmp_path):
    program = Program()
    for _ in range(30):
        with program.range("train.py(10): step"):
            for _ in range(40):
                program.work(6)
                program.launch(7, 2, name="at::native::add")
        program.launch(7, 2, name="at::native::check")
    trace = kineto(program)
    for event in trace["traceEvents"]:
        event["cat"] = event["cat"].replace("user_annotation", "python_function")
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    verdict = ab.explain(tmp_path / "trace.json").verdict
    assert (verdict.action, verdict.location) == ("replay", "train.py:10 in step")


def test_a_full_gpu_gets_no_action(explain):
    verdict = explain(programs.gpu_full(False, 3, 900)).verdict
    assert (verdict.action, verdict.possible_us, "fill the GPU" in verdict.advice) == ("none", verdict.step_us, True)


def test_blocking_launches_are_mended_before_anything_is_replayed():
    verdict = ab.explain(PROFILED / "launch-blocking.json.gz").verdict
    assert (verdict.cause, verdict.run_speedup, verdict.replay_speedup) == ("launch-blocking", None, None)


def test_replay_is_not_credited_with_streams_that_freeing_orders():
    verdict = ab.explain(PROFILED / "allocation.json.gz").verdict
    assert (verdict.cause, verdict.replay_speedup < 1.1) == ("allocation", True)


def test_only_our_own_recorders_cost_is_taken_out(tmp_path):
    program = programs.launch_bound(False, 1, 0)
    trace = kineto(program)
    (tmp_path / "theirs").write_text(json.dumps(trace))
    (tmp_path / "ours").write_text(json.dumps({"abreastFormat": 1} | trace))
    theirs, ours = (ab.explain(tmp_path / name) for name in ("theirs", "ours"))
    assert (theirs.verdict.step_us, ours.verdict.step_us) == pytest.approx((8, 8 - 2.5), rel=0.05)
    assert ours.devices[0].span_us == theirs.devices[0].span_us
    assert any("Recording took about 3" in note for note in ours.notes)


FOREIGN_WORDS = {
    "CUDA": r"torch|cupy|pycuda|cuda\.",
    "PyTorch": r"\bcuda[A-Z]|cupy|pycuda|green context",
    "CuPy": r"\bcuda[A-Z]|torch|pycuda|green context",
    "Numba": r"\bcuda[A-Z]|torch|cupy|pycuda|green context|(?i:on a stream from)|CUDA graph",
    "PyCUDA": r"\bcuda[A-Z]|\bcu[A-Z]|torch|cupy|green context|(?i:on a stream from)|CUDA graph",
}


@pytest.mark.parametrize("library", FOREIGN_WORDS)
@pytest.mark.parametrize("make", programs.ALL)
def test_no_fix_needs_what_the_library_lacks(tmp_path, make, library):
    program = make(False, 3, 900)
    for op in program.ops:
        op.name += "[abi:v1]" if library == "Numba" and op.blocks else ""
    trace = kineto(program)
    trace["traceEvents"].append({"ph": "M", "cat": "abreast", "name": "library", "args": {"detail": library}})
    (tmp_path / "trace").write_text(json.dumps(trace))
    findings = ab.explain(tmp_path / "trace").findings
    assert findings
    for fix, _, with_abreast in (each.fix.partition("With abreast:") for each in findings):
        assert not re.search(FOREIGN_WORDS[library], fix.replace("cudaStreamWaitEvent", ""))
        # Scopes and plans order only abreast's own launches.
        assert "ab.kernel" in with_abreast or not re.search(r"ab\.(record|concurrent)", with_abreast)
