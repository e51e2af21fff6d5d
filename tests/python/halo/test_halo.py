import re
import textwrap
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[3] / "docs/halo.md"

# Each rank owns nodes 0 to 3, and node 4 is a ghost of the last rank's node 3.
RING = """
import numpy as np, pytest, sys, time
from mpi4py import MPI
import abreast as ab
comm = MPI.COMM_WORLD
rank, before, after = comm.rank, (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
halo = ab.Halo(comm, {after: [3]}, {before: np.array([4], np.uint8)}, timeout=TIMEOUT)
x = ab.array(np.full(5, rank + 1.0))
"""


@pytest.fixture
def on_a_ring(mpirun, transport):
    def run(ranks, script, level="multiple", timeout=60, **variables):
        start = f"import mpi4py; mpi4py.rc.thread_level = {level!r}" + RING.replace("TIMEOUT", str(timeout))
        return mpirun(ranks, "-c", start + textwrap.dedent(script), **transport | variables)

    return run


@pytest.mark.parametrize(("ranks", "level"), [(1, "multiple"), (2, "serialized"), (3, "multiple")])
def test_rows_of_any_type_and_library_are_exchanged(on_a_ring, ranks, level):
    script = """
        import types
        for dtype in np.float16, np.complex64, bool, np.dtype([("a", "i1"), ("b", "f8")]):
            rows = lambda whose: (np.arange(30).reshape(5, 2, 3) % (whose + 2)).astype(dtype)
            y = ab.array(rows(rank))
            halo.update(y)
            assert (y.numpy()[4] == rows(before)[3]).all() and (y.numpy()[:4] == rows(rank)[:4]).all()

        ours = ab.array(np.full((5, 2), rank + 1, np.int32))
        ab.wait()
        interface = {"version": 3, "shape": (5, 2), "typestr": "<i4", "data": (ours.ptr, False)}
        theirs = types.SimpleNamespace(__cuda_array_interface__=interface)
        with ab.record() as plan:
            halo.accumulate(theirs), halo.update(theirs), halo.sum(x[:2])
        with ab.concurrent():
            plan.run(), halo.sum(theirs)
        total = comm.size * (comm.size + 1) // 2
        assert ours.numpy()[:, 1].tolist() == [total] * 3 + [2 * total] * 2
        assert x.numpy()[1:3].tolist() == [total, rank + 1]

        for bad, message in ([0], "Give a dict"), ({0: [0.5]}, "float64"), ({"a": []}, "key"), ({0: [True]}, "mask"):
            with pytest.raises(ab.ArgumentError, match=f"On rank 0, send.*{message}"):
                ab.Halo(comm, bad if rank == 0 else {}, {})
        with pytest.raises(ab.ArgumentError, match="mpi4py"):
            ab.Halo(MPI.COMM_NULL, {}, {})
        halo.update(x)
        if comm.size == 2:
            MPI.Finalize()
            assert x.numpy()[4] == before + 1
    """
    result = on_a_ring(ranks, script, level)
    assert result.returncode == 0, result.stderr


def test_params_swap_the_arrays_that_are_exchanged(on_a_ring):
    script = """
        y = ab.array(np.full(7, 10.0 * (rank + 1)))[1:6]
        current = ab.param(x)
        with ab.record() as plan:
            halo.update(current), halo.accumulate(current), halo.sum(current)
        plan.run()
        current.value = y
        plan.run(), halo.sum(current)
        assert x.numpy().tolist() == [3, 3, 3, 6, 3] and y.numpy().tolist() == [60, 60, 60, 120, 60]
        with pytest.raises(ab.ArgumentError, match="Record another plan"):
            current.value = ab.zeros(4)
    """
    result = on_a_ring(2, script)
    assert result.returncode == 0, result.stderr


def test_it_works_with_one_task_at_a_time(on_a_ring):
    script = """
        y = ab.array(np.full((5, 3), rank + 1, np.int16))
        halo.update(x, y), halo.accumulate(y, x), halo.sum(y)
        assert x.numpy()[3:].tolist() == [2 * rank + 2, before + 1] and y.numpy()[:, 2].tolist() == [3, 3, 3, 6, 3]
    """
    result = on_a_ring(2, script, ABREAST_SERIAL="1")
    assert result.returncode == 0, result.stderr


def test_halos_of_different_groups_keep_one_order(on_a_ring):
    script = """
        pair, y = ab.Halo(comm.Split(rank // 2), {}, {}, timeout=10), ab.array([1.0])
        ab.host_task(lambda: time.sleep(0.2), writes=x if rank == 0 else y)
        halo.sum(x), pair.sum(y)
        assert (y.numpy()[0], x.numpy()[0]) == (1 + (rank < 2), 6)
    """
    result = on_a_ring(3, script, "funneled", timeout=10)
    assert result.returncode == 0, result.stderr


def test_messages_go_while_python_keeps_the_gil(on_a_ring):
    script = """
        import ctypes
        y = ab.pinned(5)
        y.numpy()[:] = [0, 0, 0, 7, 0]
        sys.setswitchinterval(100)
        halo.update(y)
        until = time.monotonic() + 20
        while ctypes.c_double.from_address(y.ptr + 32).value != 7:
            assert time.monotonic() < until
    """
    result = on_a_ring(1, script)
    assert result.returncode == 0, result.stderr


NO_HALO = "from mpi4py import MPI; import abreast as ab, sys; c = MPI.COMM_WORLD\n"


@pytest.mark.parametrize("ending", ["sys.exit()", "MPI.Finalize()"])
def test_a_rank_that_ends_without_its_halo_is_named_at_once(mpirun, ending):
    # Without its usual pause, Open MPI 4.1's mpirun may hang as it kills a rank that is in MPI_Finalize.
    script = NO_HALO + f"{ending} if c.rank == 1 else ab.Halo(c, {{}}, {{}})"
    result = mpirun(3, "-c", script, OMPI_MCA_odls_base_sigkill_timeout="1")
    assert "Rank 1 has ended without making its halo" in result.stderr


def test_ranks_that_wait_elsewhere_are_named_soon_and_again_at_the_timeout(mpirun):
    result = mpirun(3, "-c", NO_HALO + "c.rank or ab.Halo(c, {}, {}, timeout=6); c.Barrier()")
    assert "rank 0 has waited 5 s for ranks 1 and 2 to make a halo" in result.stderr
    assert "waited 6 s for other ranks, in the making of a halo, with no word from ranks 1 and 2" in result.stderr


def test_a_rank_that_comes_late_to_its_halo_is_waited_for(mpirun):
    result = mpirun(2, "-c", NO_HALO + "import time; time.sleep(2 * c.rank); ab.Halo(c, {}, {})")
    assert result.returncode == 0, result.stderr


def test_a_slow_rank_is_waited_for(on_a_ring):
    result = on_a_ring(3, "time.sleep(1.5 * (rank == 1)); halo.update(x); halo.sum(x); assert x.numpy()[4] == 6")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("ab.Halo(comm, {after: [1] * (1 + rank)}, {before: [2]})", "The lists disagree"),
        ("halo.update(x[:4] if rank == 1 else x)", "rank 1 is ending the job.*index 4, which is out of range"),
        ("halo.update(np.zeros(5) if rank == 1 else x)", "rank 1 is ending the job.*ndarray is not on a device"),
        (
            "ab.host_task(lambda: 1 / (rank - 1), writes=x); halo.update(x); time.sleep(60)",
            "rank 1 .* was skipped.*division by zero",
        ),
        ("rank == 1 or halo.update(x)", "its end.*halo 0's update of 1 x float64|update of 1 x float64.*its end"),
        ("rank == 1 or halo.update(x); halo.sum(x)", "sum of 5 x float64.*update|update.*sum of 5 x float64"),
        ("halo.update(x.view(np.int64) if rank == 1 else x)", "float64.*int64|int64.*float64"),
        ("halo.update(x, x.view(np.int64) if rank == 1 else x)", "different exchanges|other fields"),
        ("import os; rank == 1 and os.kill(os.getpid(), 11); halo.update(x)", "rank 1 "),
        ("1 / (rank - 1); comm.Barrier()", "rank 1 is ending the job. It raised ZeroDivisionError"),
    ],
)
def test_one_ranks_mistake_ends_the_job_with_its_cause(on_a_ring, script, cause):
    result = on_a_ring(2, script + "; ab.wait()")
    assert result.returncode != 0
    assert re.search(cause, result.stderr, re.S), result.stderr


def test_a_rank_that_waits_in_mpi_instead_is_found_by_the_timeout(on_a_ring):
    result = on_a_ring(2, "rank == 1 or halo.update(x).wait(); comm.Barrier()", timeout=3)
    assert "rank 0 is ending the job. It has waited 3 s for other ranks, in halo 0's update" in result.stderr
    assert "no word from rank 1" in result.stderr


def test_different_calls_are_found_where_only_one_thread_may_call_mpi(on_a_ring):
    result = on_a_ring(2, "(halo.sum if rank else halo.update)(x).wait()", "funneled")
    assert re.search("sum of 5 x float64.*update|update.*sum of 5 x float64", result.stderr), result.stderr


@pytest.mark.parametrize("program", re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S), ids=["grid", "lists"])
def test_the_manuals_programs_run(mpirun, program):
    result = mpirun(2, "-c", program)
    assert result.returncode == 0, result.stderr


def test_the_package_links_and_imports_no_mpi(run_script):
    assert run_script("print('libmpi' in open('/proc/self/maps').read())").stdout == "False\n"


@pytest.mark.parametrize(("library", "make"), [("cp", "cupy.asarray"), ("torch", "torch.tensor")])
def test_a_real_librarys_array_is_exchanged(request, on_a_ring, library, make):
    request.getfixturevalue(library)
    script = f"""
        import {make.split(".")[0]}
        y = {make}([rank + 1.0] * 5){".cuda()" if library == "torch" else ""}
        with ab.concurrent():
            halo.update(y)
        assert (y * 2).tolist()[3:] == [2 * rank + 2, 2 * before + 2]
    """
    result = on_a_ring(2, script)
    assert result.returncode == 0, result.stderr
