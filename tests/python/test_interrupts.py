"""Ctrl-C at any moment. An alarm with Ctrl-C's handler stands in for it."""

import numpy as np
import pytest

import abreast as ab

ALARM = """
import random, signal, threading, time
signal.signal(signal.SIGALRM, signal.default_int_handler)
bump, a = ab.kernel("__global__ void bump(int* d) { d[0] += 1; }"), ab.zeros(1, np.int32)
"""


@pytest.mark.parametrize(
    ("block", "trials"),
    [
        ("ab.concurrent()", 1000),
        ("ab.record()", 1000),
        ("ab.urgent()", 1000),
        ("ab.reserve(8)", 1000),
        ("ab.profile()", 20),
    ],
)
def test_a_block_is_never_left_open(run_script, block, trials):
    result = run_script(
        ALARM
        + f"""
import warnings
warnings.simplefilter("ignore")
random.seed(1)
with {block}:
    pass
kept = []
for _ in range({trials}):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-4))
        while True:
            for _ in range(5000):
                with {block}:
                    pass
            time.sleep(0)  # Python 3.12 can overlook a signal until the GIL is next let go
    except KeyboardInterrupt as error:
        kept.append(error)  # as an interactive session keeps the last traceback
    before = ab.counters()
    bump[1, 1](a)
    assert (ab.counters() - before).launches == 1
    a.numpy()
    with {block}:
        pass
with ab.concurrent():
    before = ab.counters()
    bump[1, 1](a)
    assert (ab.counters() - before).launches == 0, "still urgent"
print(a.numpy()[0])
"""
    )
    assert result.stdout == f"{trials + 1}\n", result.stderr


def test_a_block_still_decorates_a_function(k, ran):
    data = ab.zeros(4, np.float32)

    @ab.concurrent()
    def step(depth):
        """Adds."""
        ran()
        k.add[1, 4](data, 1)
        assert ran().launches == 0
        return step(depth - 1) if depth else "ended"

    ab.wait()
    assert (step(2), step.__doc__) == ("ended", "Adds.")
    assert data.numpy()[0] == 3


@pytest.mark.parametrize("submit", ["bump[1, 1](a)", "plan.run()"])
def test_it_ends_a_submission_behind_a_full_queue_and_leaves_it_out(run_script, submit):
    result = run_script(
        ALARM
        + f"""
with ab.record() as plan:
    bump[1, 1](a)
plan.run().wait()
go = threading.Event()
ab.host_task(lambda: go.wait(20), writes=a)
for submitted in range(2, 60_001):
    bump[1, 1](a)
try:
    signal.setitimer(signal.ITIMER_REAL, 2)
    start = time.time()
    while True:
        {submit}
        submitted += 1
except KeyboardInterrupt:
    print(time.time() - start < 5)
go.set()
print(a.numpy()[0] == submitted)
"""
    )
    assert result.stdout == "True\nTrue\n", result.stderr


def test_it_does_not_cut_a_serial_plan_in_half(run_script):
    result = run_script(
        ALARM
        + """
with ab.record() as plan:
    ab.host_task(lambda: time.sleep(0.3), writes=a)
    bump[1, 1](a)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    plan.run()
    time.sleep(5)
except KeyboardInterrupt:
    print(a.numpy()[0])
""",
        ABREAST_SERIAL="1",
    )
    assert result.stdout == "1\n", result.stderr


@pytest.mark.parametrize(
    "call", ["bump[1, 1](theirs)", "ab.zero(theirs)", "ab.host_task(lambda: print('ran'), reads=theirs)"]
)
def test_it_withdraws_a_task_that_another_librarys_stream_waits_for(run_script, call):
    result = run_script(
        ALARM
        + f"""
class Theirs:
    __cuda_array_interface__ = {{"version": 3, "shape": (1,), "typestr": "<i4", "data": (a.ptr, False)}}
theirs, go = Theirs(), threading.Event()
bump[1, 1](a)
holder = ab.host_task(lambda: go.wait(20), writes=a)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    {call}
except KeyboardInterrupt:
    print(holder.done)
go.set()
bump[1, 1](a)
print(a.numpy()[0])
"""
    )
    assert result.stdout == "False\n2\n", result.stderr
