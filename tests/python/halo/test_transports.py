"""Which transport the ranks agree on, and what NCCL's gives."""

import re
import textwrap
from pathlib import Path

import pytest

import abreast as ab

BUILT = Path(ab._core.__file__).parents[2] / "tests/halo"
START = f"""
import os, time, numpy as np, pytest
from pathlib import Path
from mpi4py import MPI
import abreast as ab
comm = MPI.COMM_WORLD
rank, before, after = comm.rank, (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
kernel = lambda name: ab.kernel(Path({str(Path(__file__).with_name("stencils.cu"))!r}), name)
def ring(**options):
    halo, x = ab.Halo(comm, {{after: [3]}}, {{before: [4]}}, **options), ab.array(np.full(5, rank + 1.0))
    halo.update(x), halo.sum(x[:1])
    assert x.numpy()[[0, 4]].tolist() == [comm.size * (comm.size + 1) / 2, before + 1]
    return halo
"""


@pytest.fixture
def passes(mpirun):
    def run(ranks, script, variables):
        result = mpirun(ranks, "-c", START + textwrap.dedent(script), **variables)
        assert result.returncode == 0, result.stderr

    return run


def test_nccl_is_the_default_and_another_can_be_asked_for(passes, nccl):
    script = """
        halo = ring()
        assert (halo.transport, halo.why_not_faster) == ("nccl", "")
        assert ring(transport="staged").transport == "staged"
        for asked, message in ("staged" if rank else "nccl", "different transports"), ("NCCL", '"nccl", "cuda-aware'):
            with pytest.raises(ab.ArgumentError, match=message):
                ring(transport=asked)
        ring()
    """
    passes(2, script, nccl | {"ABREAST_HALO_TRANSPORT": ""})


def test_where_nccl_cannot_start_all_step_aside_and_say_why(passes, pretended):
    script = """
        if rank == 1:
            os.environ["PRETEND_NCCL_FAILS"] = "1"
        halo = ring()
        assert halo.transport == "staged"
        assert halo.why_not_faster == (
            "On rank 1, NCCL failed while joining the ranks: a planted error. "
            "On rank 0, MPI does not say that it is CUDA-aware."
        )
        with pytest.raises(ab.ArgumentError, match='"nccl" cannot be used. On rank 1'):
            ring(transport="nccl")
    """
    passes(2, script, pretended)


def test_nccl_refuses_ranks_that_share_a_gpu(gpu, passes):
    passes(2, 'halo = ring(); assert halo.transport != "nccl" and "Duplicate GPU" in halo.why_not_faster', {})


def test_one_rank_on_the_cpu_device_holds_all_to_staging(passes, pretended):
    script = """
        halo = ab.Halo(comm, {}, {}, runtime=ab.Runtime("cpu" if rank == 1 else "cuda:0"))
        assert (halo.transport, halo.why_not_faster) == ("staged", "Rank 1 runs on the CPU device.")
    """
    passes(2, script, pretended)


def test_each_rank_takes_its_own_gpu_or_hears_that_pycuda_did_not(passes, pretended):
    script = """
        assert ab.local_gpu() == rank % 2 and ab.device_info().id == f"cuda:{rank % 2}"
    """
    passes(3, script, pretended | {"ABREAST_DEVICE": "cuda"})
    script = """
        import contextlib, sys
        sys.modules["pycuda.autoinit"] = sys
        with pytest.warns(RuntimeWarning, match="its own is GPU 1") if rank else contextlib.nullcontext():
            ring()
    """
    passes(2, script, pretended)


@pytest.mark.parametrize(("ranks", "level"), [(1, "multiple"), (3, "funneled")])
def test_the_cpp_suite_passes_through_nccl(mpirun, nccl, ranks, level):
    result = mpirun(ranks, "--gtest_brief=1", level, program=BUILT / "halo_test", **nccl)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "It uses NCCL." in result.stdout


def test_the_cpp_suite_passes_through_an_mpi_that_says_it_is_cuda_aware(mpirun, pretended):
    aware = {"LD_PRELOAD": str(BUILT / "libpretend_cuda_aware.so"), "ABREAST_HALO_TRANSPORT": "cuda-aware-mpi"}
    result = mpirun(2, "--gtest_brief=1", "multiple", program=BUILT / "halo_test", **pretended | aware)
    assert result.returncode == 0, result.stdout + result.stderr


LOOP = """
halo, x, total, done = ring(), ab.zeros(5), ab.zeros(1), ab.zeros(1, bool)
with ab.record() as step:
    halo.update(x)
    kernel("count_up")[1, 1](x, total)
    halo.sum(total)
    kernel("has_reached")[1, 1](done, total, 300 * comm.size)
assert str(step).count("graph of") == 1 and "on the host" not in str(step) and "with priority" in str(step), step
step.run(times=2).wait()
start = ab.counters()
assert step.run(times=1000, until=done).result() == 298 and x.numpy()[3] == 300
replays = (ab.counters() - start).replays
"""


def test_a_step_is_one_graph_and_loops_on_the_device(passes, nccl):
    passes(1, LOOP + "assert replays < 5, replays", nccl)


def test_repeated_steps_share_a_graph_and_need_no_packing(passes, nccl):
    script = """
        halo, x, part = ring(), ab.zeros(5), ab.zeros(1)
        with ab.record() as step:
            halo.update(x), kernel("count_up")[1, 1](x, part)
        assert "pack" not in str(step), step
        step.run(times=10), step.run(times=10).wait(), step.run(times=10).wait()
        start = ab.counters()
        step.run(times=10)
        assert x.numpy()[3] == 40 and (ab.counters() - start).replays == 1
    """
    passes(2, script, nccl)


def test_a_node_that_is_also_a_ghost_is_sent_before_it_changes(passes, nccl):
    script = """
        halo, x = ab.Halo(comm, {0: [0, 1, 2]}, {0: [1, 2, 3]}), ab.array([1, 2, 3, 4])
        with ab.record() as step:
            halo.update(x)
        step.run()
        assert "halo pack" in str(step) and x.numpy().tolist() == [1, 1, 2, 3]
    """
    passes(1, script, nccl)


def test_ranks_loop_together_until_a_sum_is_reached(passes, nccl):
    passes(2, LOOP.replace("300", "30").replace("298", "28"), nccl)


def test_an_asynchronous_error_is_raised_with_one_rank(passes, pretended):
    script = """
        halo = ring()
        Path(os.environ["PRETEND_NCCL"], "error").touch()
        with pytest.raises(ab.DeviceError, match="NCCL failed while exchanging: a planted error"):
            halo.update(ab.zeros(5))
    """
    passes(1, script, pretended)


def test_an_asynchronous_error_ends_a_job_that_is_elsewhere(mpirun, pretended):
    script = START + 'ring(); comm.Barrier(); Path(os.environ["PRETEND_NCCL"], "error").touch(); time.sleep(60)'
    assert "is ending the job. NCCL failed while exchanging" in mpirun(2, "-c", script, **pretended).stderr


@pytest.mark.parametrize(
    ("level", "script"),
    [
        ("multiple", "rank == 2 or ab.host_task(lambda: time.sleep(4), writes=x); halo.update(x).wait()"),
        (
            "multiple",
            "with ab.record() as step:\n  halo.update(x), ab.host_task(lambda: time.sleep(4 * (rank == 0)), reads=x)"
            "\nstep.run().wait()",
        ),
        ("funneled", "ab.host_task(lambda: time.sleep(4), writes=x); halo.update(x); time.sleep(4); ab.wait()"),
    ],
)
def test_long_work_around_an_exchange_is_no_timeout(mpirun, pretended, level, script):
    start = f"import mpi4py; mpi4py.rc.thread_level = {level!r}{START}"
    pair = "({1 - rank: [3]}, {1 - rank: [4]}) if rank < 2 else ({}, {})"
    result = mpirun(
        3, "-c", f"{start}halo, x = ab.Halo(comm, *({pair}), timeout=2), ab.zeros(5)\n{script}", **pretended
    )
    assert result.returncode == 0, result.stderr


def test_an_nccl_that_never_starts_is_done_without(passes, pretended):
    script = 'assert "NCCL did not start within 10 s" in ring(timeout=3).why_not_faster'
    passes(2, script, pretended | {"PRETEND_NCCL_FAILS": "slowly"})


def test_a_cpp_rank_that_waits_compares_its_calls_on_that_thread(mpirun, nccl):
    result = mpirun(2, "funneled", "astray", program=BUILT / "halo_test", **nccl)
    assert re.search("sum of 3 x int32.*update|update.*sum of 3 x int32", result.stderr), result.stderr


def test_ranks_that_leave_a_loop_at_different_turns_are_found(mpirun, nccl):
    script = START + LOOP.replace("300 * comm.size", "20 + 20 * rank").replace("assert step.run", "step.run")
    result = mpirun(2, "-c", script, **nccl)
    assert re.search("its end.*halo 0's|halo 0's.*its end", result.stderr), result.stderr


TWO_GROUPS = """
pair, x = comm.Split(rank // 2), ab.zeros(5)
of_all, of_two = ring(timeout=2), ab.Halo(pair, *({pair.size - 1 - pair.rank: [n]} for n in (3, 4)), timeout=2)
"""


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("[each.sum(x) for each in ((of_two, of_all) if rank else (of_all, of_two))]", "in a halo of other ranks"),
        ("rank == 1 and of_two.update(x).wait()", "its end"),
    ],
)
def test_mistakes_across_two_groups_end_the_job(mpirun, transport, script, cause):
    assert cause in mpirun(3, "-c", f"{START}{TWO_GROUPS}{script}; ab.wait()", **transport).stderr


def test_sums_that_share_a_padded_buffer_change_only_their_own_values(passes, nccl):
    script = """
        halo, x = ring(), ab.array(np.ones(40))
        for length in range(1, 41):
            halo.sum(x[:length])
        assert x.numpy().tolist() == [2.0 ** (40 - each) for each in range(40)]
    """
    passes(2, script, nccl)
