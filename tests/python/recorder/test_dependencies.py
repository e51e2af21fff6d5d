"""`abreast profile` finds what launches share, from their arguments, the allocations and the kernels' PTX."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest
from recordings import HERE, PRETENDED, events, needs_the_build, python, recorded

pytestmark = [needs_the_build, pytest.mark.usefixtures("in_a_folder")]


def operations():
    return [each["args"] for each in events() if each["cat"] in ("kernel", "gpu_memcpy")]


def dependencies():
    return [sorted(number - int(back) for back in each["after"].split()) for number, each in enumerate(operations())]


def record(script):
    result, report = recorded(*python(f"start()\n{script}\nwait(1, 2, 3, 4)"))
    assert str(report) in result.stderr
    return report


def finding(report, cause):
    return next((each for each in report.findings if each.cause == cause), None)


@pytest.mark.parametrize("first", ["", "gpu.pretend_use_the_runtime()"])
def test_independent_kernels_on_one_stream_outrank_a_slow_copy(first):
    report = record(f"""{first}
arrays = [allocate() for _ in range(12)]
for x in arrays: kernel("churn", x, 100, us=10_000)
gpu.pretend_upload(1, 300, False); kernel("last", arrays[0], us=10)""")
    assert [each.cause for each in report.findings[:2]] == ["same-stream", "pageable-copy"]
    assert not report.findings[0].assumes_independence


def test_kernels_that_feed_each_other_promise_nothing():
    report = record("""
u, v = allocate(), allocate()
for _ in range(10): kernel("relax", u, v, us=10_000); kernel("relax", v, u, us=10_000)""")
    assert dependencies() == [[]] + [[each] for each in range(19)]
    assert (report.findings, report.verdict.action) == ([], "none")


def test_chains_that_follow_each_other_on_a_stream_gain_by_their_number():
    report = record("""
for x in [allocate() for _ in range(5)]:
    for _ in range(6): kernel("relax", x, us=10_000)""")
    assert finding(report, "same-stream").speedup == pytest.approx(5, rel=0.15)
    assert "if independent" not in str(report)


@pytest.mark.parametrize("are_shared", [False, True])
def test_a_wait_gains_only_where_the_streams_share_nothing(are_shared):
    report = record(f"""
arrays = [allocate()] * 3 if {are_shared} else [allocate() for _ in range(3)]
for stream, x in enumerate(arrays, 1):
    for _ in range(4): kernel("relax", x, stream=stream, us=60_000); wait(stream)""")
    if are_shared:
        assert all(each.speedup < 1.3 for each in report.findings)
    else:
        first = report.findings[0]
        assert (first.cause, first.assumes_independence) == ("host-sync", False)
        assert first.speedup == pytest.approx(3, rel=0.2)


def test_waits_that_hide_independent_kernels_on_one_stream_are_named():
    first = record("for x in [allocate() for _ in range(4)]: kernel('relax', x, us=100_000); wait()").findings[0]
    assert (first.cause, first.assumes_independence) == ("host-sync", False)
    assert "also needs the fix for same-stream" in first.fix


def test_an_input_that_launches_share_is_a_guess_unless_it_is_const():
    script = "x = allocate()\nfor out in [allocate() for _ in range(8)]: kernel('{}', x, out, us=20_000)"
    guessed, known = (finding(record(script.format(name)), "same-stream") for name in ("scale", "_Z5scalePKfPf"))
    assert (guessed.assumes_independence, known.assumes_independence) == (True, False)
    assert min(guessed.speedup, known.speedup) > 5


def test_slices_of_an_array_depend_on_each_other_and_chunks_do_not():
    record("""
u, chunks = allocate(1 << 20), allocate(1 << 20)
kernel("a", u); kernel("b", u + 8); kernel("c", chunks); kernel("d", chunks + 4096); copy(HOST, chunks, 1 << 20)""")
    assert dependencies() == [[], [0], [], [], [2, 3]]
    assert {each["known"] for each in operations()[:4]} == {"partial"}


def test_copies_are_ordered_with_their_kernels():
    record("""
x, y = allocate(), allocate()
copy(x, HOST); copy(y, HOST); kernel("a", x); copy(y, x); copy(HOST, y); copy(x, HOST)""")
    assert dependencies() == [[], [], [0], [1, 2], [3], [2, 3]]


def test_a_copy_to_a_variable_comes_before_kernels_that_may_read_it():
    record("copy(0x6000_0000_0000, HOST); kernel('a', allocate()); kernel('b', allocate())")
    assert dependencies() == [[], [0], [0]]


def test_memory_that_was_not_seen_being_allocated_is_shared_all_the_same():
    record(
        "for _ in range(3): kernel('a', 0x7E00_0000_0000, allocate())\nfor _ in range(2): kernel('b', 128 << 32 | 128)"
    )
    assert dependencies() == [[], [0], [1], [], []]


def test_addresses_and_handles_that_are_used_again_are_new():
    record("kernel('a', allocate(), 1, 2, 3); gpu.pretend_reset(); x = allocate(); kernel('b', x); kernel('b', x)")
    assert dependencies() == [[], [], [1]]


def test_kernels_that_the_program_lets_overlap_do_not_depend():
    record("x = allocate(); kernel('a', x, us=200_000); kernel('b', x, stream=2)")
    assert dependencies() == [[], []]


def test_kernels_with_no_arrays_keep_their_rank():
    report = record("""
for _ in range(6): kernel("spin", 100, us=20_000)
gpu.pretend_upload(1, 300, False); kernel("last", us=10)""")
    assert [each.cause for each in report.findings if each.cause != "host-bound"] == ["pageable-copy", "same-stream"]


@pytest.mark.parametrize("seed", range(3))
def test_random_programs_get_each_hazard_and_no_other(seed):
    choose = random.Random(seed)
    launches = [choose.sample(range(7), 2) for _ in range(80)]
    record(f"""
arrays = [allocate() for _ in range(7)]
for read, written in {launches}: kernel("_Z4stepPKfPf", arrays[read], arrays[written], us=20)""")
    follows = []
    for later, (direct, (read, written)) in enumerate(zip(dependencies(), launches, strict=True)):
        follows.append(set(direct).union(*(follows[each] for each in direct)))
        hazards = {n for n, (r, w) in enumerate(launches[:later]) if w in (read, written) or r == written}
        assert set(direct) <= hazards <= follows[-1]


NATIVE = """#include <initializer_list>
#include "pretend.hpp"
__device__ float total;
extern "C" __global__ void scale(float* in, float* out, float* unused) { out[threadIdx.x] = 2 * in[threadIdx.x]; }
extern "C" __global__ void sum(float* in) { total += in[0]; }
extern "C" __global__ void chase(float** table) { table[0][0] = 1; }
int main() {
  pretend_init(), pretend_stream(1, false, 0), pretend_use_the_runtime();
  std::uint64_t a[5];
  for (auto& each : a) each = pretend_allocate(4096, false);
  const std::uint64_t first[]{a[0], a[1], a[4]}, second[]{a[0], a[2], a[4]}, third[]{a[1], a[0], a[4]};
  for (auto* each : {first, second, third}) pretend_launch_on(1, "scale", 1, 100, each, 3);
  pretend_launch_on(1, "sum", 1, 100, a + 3, 1), pretend_launch_on(1, "sum", 1, 100, a + 4, 1);
  pretend_launch_on(1, "chase", 1, 100, a + 3, 1), pretend_synchronize(1);
}"""


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="It needs nvcc.")
def test_a_kernels_ptx_says_what_it_only_reads():
    Path("native.cu").write_text(NATIVE)
    cupti = PRETENDED / "cupti"
    paths = [f"-I{HERE.parents[1]}/recorder", f"-L{cupti}", "-Xlinker", f"-rpath={cupti}"]
    subprocess.run(["nvcc", "-arch=sm_80", "native.cu", "-o", "native", *paths, "-lcupti"], check=True)
    recorded("./native")
    assert dependencies() == [[], [], [0, 1], [], [3], []]
    assert [each["known"] for each in operations()] == 5 * ["effects"] + ["partial"]


FAULTS = """
x = allocate(managed=True)
for _ in range(5): kernel("touch", x, us=20_000); gpu.pretend_fault(15_000, {})"""


def test_faults_on_managed_memory_are_a_cause_and_prefetches_are_not():
    first = record(FAULTS.format(False)).findings[0]
    assert (first.cause, first.speedup) == ("page-migration", pytest.approx(4, rel=0.15))
    assert finding(record(FAULTS.format(True)), "page-migration") is None


def test_a_machine_that_cannot_report_moves_says_so(monkeypatch):
    monkeypatch.setenv("PRETEND_NO_MIGRATIONS", "1")
    assert any("page-migration cannot be seen" in note for note in record(FAULTS.format(False)).notes)
