"""What made a scope or a plan run in turn."""

import numpy as np
import pytest

import abreast as ab

SOURCE = """
namespace sweep { __device__ int seen; __device__ int total; }
__global__ void tally(int* own, int* shared) { *own = ++*shared; }
__global__ void count(int* own, int*) { *own = ++sweep::total; }
"""


@pytest.mark.parametrize(("name", "culprit"), [("tally", "argument 2"), ("count", "the variable sweep::total")])
def test_the_counters_and_a_printed_plan_name_the_cause(name, culprit):
    kernel, data = ab.kernel(SOURCE, name), ab.zeros(17, np.int32)

    def launch_all():
        for index in range(8):
            kernel[1, 1](data[index : index + 1], data[16:] if name == "tally" else data[8 + index : 9 + index])

    ab.wait()
    before = ab.counters()
    with ab.concurrent():
        launch_all()
    with ab.record() as plan:
        launch_all()
    reason = f"8 of 8 tasks run in turn. 7 times, {name} waits for {culprit}."
    assert ab.counters().why_in_turn == reason
    assert reason in repr(ab.counters() - before)
    assert reason in str(plan)


def test_independent_tasks_have_none():
    tally, data = ab.kernel(SOURCE, "tally"), ab.zeros((8, 2), np.int32)
    with ab.concurrent():
        for row in range(8):
            tally[1, 1](data[row, :1], data[row, 1:])
    assert ab.counters().why_in_turn == ""
