"""Each cause is found first, is gone from its twin, and gains what was predicted."""

import json
import re
from pathlib import Path

import programs
import pytest
from simulated import SLOTS, Program, kineto, write_kineto, write_nsight

import abreast as ab

ROOT = Path(__file__).parents[3]
RECORDED = ROOT / "tests/traces"
EXPECTED = json.loads((RECORDED / "causes/expected.json").read_text())
PROFILED = json.loads((RECORDED / "profiled/expected.json").read_text())
TOLERANCES = {"pageable-copy": 0.2, "launch-bound": 0.2, "page-migration": 0.45}


def causes(report):
    return [finding.cause for finding in report.findings]


def check(cause, report, twin, measured):
    first = report.findings[0]
    assert first.cause == cause
    left = [each.location for each in twin.findings if each.cause == cause]
    # That program's warm-up faults with or without its fix.
    assert cause == "gpu-full" or left == (["page_migration.cu:16 in main"] if cause == "page-migration" else [])
    assert first.speedup == pytest.approx(measured, rel=TOLERANCES.get(cause, 0.15))
    assert first.fix.index("With abreast: ") > 0
    durations = [each.duration_us for each in first.evidence]
    assert durations == sorted(durations, reverse=True) != []


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"healthy-uploads"}))
def test_a_recorded_cause(name):
    report, twin = (ab.explain(RECORDED / f"causes/{name}{end}.json.gz") for end in ("", ".fixed"))
    check(*EXPECTED[name]["causes"], report, twin, EXPECTED[name]["speedup"])


@pytest.mark.parametrize("expected", PROFILED, ids=lambda each: each["cause"])
def test_a_cause_that_abreast_profile_recorded(expected):
    cause = expected["cause"]
    report, twin = (ab.explain(RECORDED / f"profiled/{cause}{end}.json.gz") for end in ("", ".fixed"))
    check(cause, report, twin, expected["measured"])
    assert re.search(r"[\w.]+:\d+", report.findings[0].location)[0] in expected["places"]


def test_a_short_numba_program_is_explained_without_its_compiling():
    report = ab.explain(RECORDED / "profiled/same-stream.json.gz")
    assert causes(report) == ["same-stream"]
    assert "mostly relax, each" in report.findings[0].summary
    assert "look like start-up" in report.notes[0]


def test_a_load_that_holds_the_gpu_and_not_the_host():
    first = ab.explain(RECORDED / "profiled/lazy-load.json.gz").findings[0]
    assert "7 new kernels then started only when the running ones had ended" in first.summary


def test_the_healthy_trace_promises_nothing():
    assert ab.explain(RECORDED / "causes/healthy-uploads.json.gz").findings == []


def steady_span(path):
    """Without the profiler's own start, which differs from run to run."""
    starts = [re.search(r"setting itself up.* from ([\d.]+) ms", note) for note in ab.explain(path).notes]
    return (
        ab.explain(path, from_ms=max([float(start[1]) - 0.001 for start in starts if start] + [0])).devices[0].span_us
    )


@pytest.mark.parametrize("twin", sorted(RECORDED.glob("more/*.fixed.json.gz")), ids=lambda path: path.name)
def test_a_recorded_cause_in_another_program(twin):
    name = twin.name.replace(".fixed", "")
    path, cause = twin.with_name(name), name.split(".")[0]
    if cause == "stalled_solver":
        path, cause = ROOT / "examples/traces" / name, "host-sync"
    check(cause, ab.explain(path), ab.explain(twin), steady_span(path) / steady_span(twin))


@pytest.mark.parametrize("write", [write_kineto, write_nsight])
@pytest.mark.parametrize(("count", "us"), [(2, 300), (3, 5000), (7, 900)])
@pytest.mark.parametrize("make", programs.ALL)
def test_a_simulated_cause(tmp_path, make, count, us, write):
    program, fixed = make(False, count, us), make(True, count, us)
    report, twin = ab.explain(write(tmp_path / "a", program)), ab.explain(write(tmp_path / "b", fixed))
    check(make.__name__.split("__")[0].replace("_", "-"), report, twin, program.span / fixed.span)


@pytest.fixture
def explain(tmp_path):
    return lambda *programs, **options: ab.explain(write_kineto(tmp_path / "trace", *programs), **options)


def test_a_finding_names_the_line_and_the_operator():
    first = ab.explain(ROOT / "examples/traces/stalled_solver.json.gz").findings[0]
    assert first.location == "stalled_solver.py:20 in residual, aten::item"
    assert (ROOT / "examples/python/stalled_solver.py").read_text().splitlines()[19].startswith("def residual")
    assert first.assumes_independence


def test_a_finding_names_the_range_and_joins_numbered_ones(explain):
    assert explain(programs.host_bound(False, 3, 500)).findings[0].location == 'range "prepare"'
    program = programs.host_sync(False, 3, 500)
    program.ranges = [(f"check {number}", *rest) for number, (_, *rest) in enumerate(program.ranges)]
    assert explain(program).findings[0].location == 'range "check *"'


def test_a_gap_is_shared_among_the_places_in_it(explain):
    program = Program()
    for _ in range(10):
        for name, us in [("load", 6000), ("middle", 1000), ("augment", 3000)]:
            with program.range(name):
                program.work(us)
        program.launch(20, 5)
    assert 'range "load" (60% of it' in explain(program).findings[0].summary


def test_many_short_instances_outweigh_a_few_long_ones(explain):
    program = Program()
    for step in range(12_000):
        with program.range("log" if step % 300 == 0 else "token"):
            program.work(15_000 if step % 300 == 0 else 100)
        program.launch(20, 5)
    assert explain(program).findings[0].location == 'range "token"'


def test_the_host_is_not_blamed_for_the_time_after_its_launch(explain):
    program = Program()
    for _ in range(4):
        program.work(2000)
        program.launch(20, 100, blocks=SLOTS)
        program.ops[-1].start += 5000
        program.ops[-1].end += 5000
        program.work(5100)
    report = explain(program)
    assert report.findings[0].evidence[0].duration_us == pytest.approx(2000, rel=0.01)
    assert "the longest such gap, 5.00 ms" in report.notes[0]


@pytest.mark.parametrize("sleep", [1000, 4000])
def test_a_loop_that_polls_and_sleeps_is_a_wait(explain, sleep):
    program = Program()
    for stream in [20, 21, 22] * 3:
        program.launch(stream, 20_000)
        while program.call("cudaStreamQuery") and program.now < program.idle_at():
            program.work(sleep)
    assert causes(explain(program)) == ["host-sync"]


@pytest.mark.parametrize(("up", "words"), [(True, "an upload.*upload it once"), (False, "a download.*Keep the value")])
def test_a_wait_for_a_small_copy_says_which_way_it_goes(explain, up, words):
    program = Program()
    for stream in [20, 21, 22] * 3:
        program.launch(stream, 1000)
        program.copy(stream, 8, up=up)
        program.synchronize(stream)
    first = explain(program).findings[0]
    assert re.search(words, first.summary + first.fix)


def test_a_templates_instantiations_are_different_kernels(explain):
    program = Program()
    for name, us in [("each<1>", 600), ("each<2>", 600), ("product", 1000)]:
        program.launch(20, us, blocks=SLOTS, name=name)
    assert "the most time is product" in explain(program).findings[0].summary


def test_names_decide_nothing_but_nccls(explain):
    program = programs.same_stream(False, 4, 500)
    for op in program.ops:
        op.name = "Memcpy HtoD (Pageable -> Device) cudaStreamSynchronize pack"
    assert causes(explain(program)) == ["same-stream"]
    for op in program.ops:
        op.name = "ncclDevKernel_AllReduce"
    assert causes(explain(program)) == []


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [({}, "threads"), ({"registers per thread": 128}, "registers"), ({"shared memory": 60_000}, "shared memory")],
)
def test_a_full_gpu_names_its_limit(tmp_path, arguments, limit):
    trace = kineto(programs.gpu_full(False, 2, 500))
    trace["deviceProperties"][0]["sharedMemPerMultiprocessor"] = 200_000
    for event in trace["traceEvents"]:
        event["args"] |= arguments
    (tmp_path / "trace").write_text(json.dumps(trace))
    assert f"run out of {limit}" in ab.explain(tmp_path / "trace").findings[0].summary


def test_waits_between_kernels_that_fill_the_gpu_promise_nothing(explain):
    program = Program()
    for stream in [20, 21, 22] * 3:
        program.launch(stream, 2000, blocks=3 * SLOTS)
        program.synchronize(stream)
    assert causes(explain(program)) == ["gpu-full"]


def test_threads_that_hand_over_work_gain_together(explain):
    program = Program()
    for thread in [500, 501] * 3:
        program.thread = thread
        for _ in range(5):
            program.launch(20, 100)
            program.work(400)
    assert explain(program).findings[0].speedup == pytest.approx(4, rel=0.1)


def test_causes_that_hide_each_other_are_told_together(explain):
    report = explain(programs.host_sync(False, 4, 900, lambda program, stream: (program.free(), program.synchronize())))
    assert report.findings == []
    (note,) = report.notes
    assert re.search(r"Fixing host-sync and allocation together gains up to (3\.9|4\.0)x", note)


def test_waits_that_hide_a_fence_are_named_with_it(tmp_path):
    def make(fixed):
        program = Program(blocking_streams=not fixed)
        for stream in sorted([20, 21, 22] * 4):
            program.launch(stream, 900)
            if not fixed:
                program.synchronize(stream)
            program.launch(7, 3, name="note")
            if not fixed:
                program.synchronize(7)
        return program

    (first,) = ab.explain(write_nsight(tmp_path / "trace", make(False))).findings
    assert (first.cause, first.speedup) == ("host-sync", pytest.approx(make(False).span / make(True).span, rel=0.15))
    assert "also needs the fix for default-stream," in first.fix


def test_a_loops_closing_wait_does_not_outrank_the_aliasing_inside_it(explain):
    def make(order):
        program = Program()
        for _ in range(6):
            for stream in order([*range(20, 44)] * 4):
                program.launch(stream, 3000)
            program.synchronize()
        return program

    report = explain(make(sorted))
    assert "host-sync" not in causes(report)
    check("queue-aliasing", report, explain(make(list)), make(sorted).span / make(list).span)


def test_waits_hide_that_narrow_kernels_share_a_stream(explain):
    program = Program()
    for _ in range(4):
        program.launch(20, 900)
        program.synchronize(20)
    (note,) = explain(program).notes
    assert re.search(r"Fixing host-sync and same-stream together gains up to (3\.9|4\.0)x, if independent", note)


def test_start_up_does_not_drown_the_steady_state(explain):
    program = Program()
    for name in "abc":
        program.launch(20, 50, name=name, loads=300_000)
    for stream in [20, 21, 22] * 10:
        program.launch(stream, 500, name="a")
        program.synchronize(stream)
    report = explain(program)
    assert causes(report) == ["host-sync"]
    assert report.devices[0].span_us == pytest.approx(program.span)
    assert "look like start-up" in report.notes[0]
    assert "loading code" in report.notes[0]
    assert causes(explain(program, from_ms=0))[0] == "lazy-load"


def test_a_gpu_clock_that_is_behind_is_moved(explain):
    program = programs.host_sync(False, 4, 700)
    expected = explain(program).findings[0].speedup
    for op in program.ops:
        op.start, op.end = op.start - 300, op.end - 300
    report = explain(program)
    assert (causes(report), report.findings[0].speedup) == (["host-sync"], pytest.approx(expected, rel=0.02))
    assert "clock was moved" in report.notes[0]


def test_idle_time_with_no_cause_in_the_trace_is_said_to_have_none(explain):
    program = Program()
    for step in range(4):
        program.stream_free[20] = 5000 * step
        program.launch(20, 500, blocks=SLOTS)
    report = explain(program)
    assert report.findings == []
    assert "nothing ran though work had been launched" in report.notes[0]


def test_the_assumed_copy_rate_is_printed_unless_the_trace_has_its_own(explain):
    program = programs.pageable_copy(False, 3, 900)
    assert any("45 GB/s, as over PCIe 5" in note for note in explain(program).notes)
    program.copy(20, 20_000_000)
    program.ops[-1].end = program.ops[-1].start + 1000
    assert any("20 GB/s, as others in this trace do" in note for note in explain(program).notes)
