"""Tasks that use only a box of an array."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import abreast as ab

SOURCE = """
// Each element of one box of a 4 x 5 x 6 array is mixed with the sum of another box.
struct Box { int first[3], end[3]; };
#define EACH(box) for (int i = box.first[0]; i < box.end[0]; ++i) for (int j = box.first[1]; j < box.end[1]; ++j) \\
  for (int k = box.first[2], at = (i * 5 + j) * 6 + k; k < box.end[2]; ++k, ++at)
__global__ void mix(unsigned* to, const unsigned* from, Box written, Box read) {
  unsigned sum = 1;
  EACH(read) sum += from[at];
  EACH(written) to[at] = 3 * to[at] + sum;
}
__global__ void column(float* u, int at, int from) { u[threadIdx.x * 4 + at] = u[threadIdx.x * 4 + from] + 1; }
"""
SHAPE = (4, 5, 6)


def axis(size):
    return st.tuples(st.integers(0, size - 1), st.integers(1, size)).map(
        lambda pair: slice(pair[0], min(size, sum(pair)))
    )


boxes = st.tuples(*map(axis, SHAPE))
quickly = settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@pytest.fixture
def column():
    return ab.kernel(SOURCE, "column")[1, 4]


def mix(data, written, read):
    def packed(box):
        return np.array([[each.start for each in box], [each.stop for each in box]], np.int32).tobytes()

    # The struct could hold a pointer, unless something is declared.
    source = ab.part(data, read)
    ab.kernel(SOURCE, "mix")[1, 1](ab.part(data, written), source, packed(written), packed(read), reads=source)


def are_ordered(first, second, writes=True):
    one, other = ab.kernels("__global__ void one(int) {} __global__ void other(int) {}", ["one", "other"])
    with ab.record() as plan:
        one[1, 1](0, **{"writes" if writes else "reads": first})
        other[1, 1](0, **{"writes" if writes else "reads": second})
    return "lane 1" not in str(plan)


@quickly
@given(boxes, boxes)
def test_boxes_are_ordered_just_when_they_meet(one, other):
    data, marks = ab.zeros(SHAPE, np.uint32), np.zeros(SHAPE, bool)
    marks[one] = True
    assert are_ordered(ab.part(data, one), ab.part(data, other)) == marks[other].any()


@quickly
@given(st.lists(st.tuples(boxes, boxes), max_size=40), st.sampled_from(["scope", "plan", "alone"]))
def test_random_programs_match_numpy(steps, how):
    model = np.arange(120, dtype=np.uint32).reshape(SHAPE)
    data = ab.array(model)
    with {"scope": ab.concurrent, "plan": ab.record, "alone": ab.urgent}[how]() as plan:
        for written, read in steps:
            mix(data, written, read)
    if plan:
        plan.run()
    for written, read in steps:
        model[written] = 3 * model[written] + (model[read].sum(dtype=np.uint32, keepdims=True) + 1)
    assert (data.numpy() == model).all()


@pytest.mark.parametrize(
    ("view", "is_dense"),
    [
        (np.transpose, True),
        (lambda a: a[::-1, ::-1], True),
        (lambda a: a[::2, 1:], False),
        (lambda a: a.T[::-2], False),
    ],
)
def test_another_librarys_strides_are_followed(foreign, view, is_dense):
    data, places = ab.zeros((6, 5), np.int32), np.arange(30, dtype=np.int32).reshape(6, 5)
    seen = view(places)
    theirs = foreign(data, shape=seen.shape, strides=seen.strides, data=(data.ptr + 4 * int(seen[0, 0]), False))
    for index, place in itertools.product([np.s_[1:, 1], np.s_[0, 1:], np.s_[:2, :2]], range(30)):
        if is_dense or place in seen:  # the gaps of a view may count as its own
            assert are_ordered(ab.part(theirs, index), data.reshape(-1)[place : place + 1]) == (place in seen[index])


def test_indices_are_numpys():
    data = ab.zeros((4, 4, 4), np.int8)
    corner = ab.part(data, (3, 3, 3))
    for index, meets in [
        (-1, True),
        (np.s_[..., -1], True),
        (np.s_[::-1, np.int8(3)], True),
        (..., True),
        (np.s_[:, :-1], False),
        (np.s_[3:3], False),
    ]:
        assert are_ordered(ab.part(data, index), corner) == meets
    assert are_ordered(data, corner)
    assert are_ordered(corner, data)
    assert not are_ordered(corner, corner, writes=False)


def test_a_param_may_swap_the_array(column):
    arrays = [ab.zeros((4, 4), np.float32) for _ in range(2)]
    u = ab.param(arrays[0])
    with ab.record() as plan:
        column(ab.part(u, np.s_[:, :2]), 1, 0)
        column(ab.part(u, np.s_[:, 1:3]), 2, 1)
    for u.value in arrays:
        plan.run()
    assert [each.numpy()[3].tolist() for each in arrays] == [[0, 1, 2, 0]] * 2
    with pytest.raises(ab.ArgumentError, match="Record another plan"):
        u.value = ab.zeros((2, 8), np.float32)


def test_a_long_loop_over_parts_gives_the_right_values(column):
    u = ab.zeros((4, 4), np.float32)
    with ab.record() as plan:
        for _ in range(5000):
            column(ab.part(u, np.s_[:, 1]), 1, 0, reads=ab.part(u, np.s_[:, :2]))
            column(ab.part(u, np.s_[:, 0]), 0, 1, reads=u)
    plan.run()
    assert u.numpy()[0].tolist() == [10_000, 9999, 0, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda u: ab.part(u, (0, 0, 0)), "array with 2 dimensions"),
        (lambda u: ab.part(u, (..., ...)), "array with 2 dimensions"),
        (lambda u: ab.part(u, 4), "index 4 of an axis of 4"),
        (lambda u: ab.part(u, [0, 1]), "Use integers and slices"),
        (lambda u: ab.part(u, np.arange(2)), "Use integers and slices"),
        (lambda u: ab.part(u, None), "Use integers and slices"),
        (lambda u: ab.part(np.zeros(4), 0), "not an array on the device"),
        (lambda u: ab.part(ab.part(u, 0), 0), "a whole array"),
    ],
)
def test_a_wrong_part_is_refused(column, make, message):
    with pytest.raises(ab.ArgumentError, match=f"column: argument 1 .*{re.escape(message)}"):
        column(make(ab.zeros((4, 4), np.float32)), 0, 0)


def test_only_tasks_take_one():
    u = ab.zeros(4, np.float32)
    part = ab.part(u, 0)
    for call in (
        lambda: ab.copy(part, u),
        lambda: ab.copy(u, part),
        lambda: ab.zero(part),
        lambda: ab.param(part),
        lambda: ab.wait(part),
        lambda: ab.asarray(part),
    ):
        with pytest.raises(ab.ArgumentError):
            call()


def test_serial_mode_catches_a_false_claim(run_script):
    script = f"""
        column, u = ab.kernel({SOURCE!r}, "column")[1, 4], ab.zeros((4, 4), np.float32)
        for index, at, source in [(np.s_[:, :2], 1, 0), (np.s_[:, :2], 2, 1), (np.s_[:, 3], 3, 2)]:
            try:
                column(ab.part(u, index), at, source)
            except ab.ArgumentError as error:
                print(error)
        print(u.numpy()[3])
    """
    wrote, read, values = run_script(script, ABREAST_SERIAL="1").stdout.splitlines()
    assert wrote.startswith("column: argument 1 is a part of an array, but the task changed byte ")
    assert "and so reads there" in read
    assert values == "[0. 1. 2. 3.]"
