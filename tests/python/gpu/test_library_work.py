"""Other libraries' work inside scopes, recordings and captures. These also run on a stand-in for CuPy."""

# The warnings are about whole blocks.
# ruff: noqa: PT031

import asyncio
import sys
import threading
import time

import numpy as np
import pytest

import abreast as ab

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SOURCE = """
struct To { float* at; };
extern "C" __global__ void add_through(float* own, To to) { *own = *to.at += 1; }
extern "C" __global__ void add_to_last(float* to) { to[3] += 1; }
extern "C" __global__ void add_to(float* to, float amount) { to[threadIdx.x] += amount; }
extern "C" __global__ void add_from(float* to, const float* from) { to[threadIdx.x] += from[threadIdx.x]; }"""


@pytest.fixture
def add(cp):
    return ab.kernel(SOURCE, "add_to")[1, 1]


@pytest.fixture
def add_from(cp):
    return ab.kernel(SOURCE, "add_from")[1, 1]


@pytest.fixture
def x(cp):
    return cp.zeros(1, np.float32)


def value(array):
    return array.get()[0]


def at_line(function, offset=0):
    return rf"At .*test_library_work\.py:{function.__code__.co_firstlineno + offset}, "


@pytest.mark.parametrize("use", [lambda x: x.get(), lambda x: (x + 0).get(), lambda x: x.copy().get()])
def test_a_read_in_a_scope_waits_in_every_run_and_is_named(add, x, use):
    seen = []
    with pytest.warns(RuntimeWarning, match=at_line(use) + 'another library .* task "add_to"'):
        for _ in range(6):
            with ab.concurrent():
                add(x, 1)
                seen.append(use(x)[0])
    assert seen == [1, 2, 3, 4, 5, 6]


def test_a_read_on_another_stream_waits_too(cp, add, x):
    with pytest.warns(RuntimeWarning, match="another library"), ab.concurrent():
        add(x, 1)
        with cp.cuda.Stream(non_blocking=True):
            assert value(x) == 1


@pytest.mark.parametrize("readers", [1, 100])
def test_a_kernel_follows_the_tasks_that_read_its_array(cp, add_from, x, readers):
    sums = [cp.zeros(1, np.float32) for _ in range(readers)]
    for _ in range(5):
        with ab.concurrent():
            for each in sums:
                add_from(each, x)
            x += 1
    assert {value(each) for each in sums} == {0 + 1 + 2 + 3 + 4}


def test_a_copy_over_what_a_task_reads_is_named(cp, add_from):
    x = cp.zeros(2, np.float32)  # CuPy copies a single element with a kernel
    total, seven = cp.zeros(1, np.float32), x + 7
    with pytest.warns(RuntimeWarning, match='task "add_from"'), ab.concurrent():
        add_from(total, x)
        x[:] = seven
    assert (value(total), value(x)) == (0, 7)


def test_work_that_does_not_conflict_leaves_the_tasks_held(cp, add, add_from, x, ran):
    other, shared = cp.zeros(1, np.float32), x + 5
    add(other, 1)
    ran()
    with ab.concurrent():
        add_from(x, shared)
        other += 1
        assert (value(other), value(shared), ran().launches) == (2, 5, 0)
        ab.task(lambda stream: x.__iadd__(1), writes=[x])
        ab.wait(x)
        assert value(x) == 6


def test_a_task_that_may_reach_any_memory_is_followed_in_silence(cp, x):
    add_through = ab.kernel(SOURCE, "add_through")[1, 1]
    own, seen = cp.zeros(1, np.float32), []
    for _ in range(5):
        with ab.concurrent():
            add_through(own, np.uint64(x.data.ptr).tobytes())
            seen.append(value(x))
    assert seen == [1, 2, 3, 4, 5]
    with ab.record():
        add_through(own, np.uint64(x.data.ptr).tobytes())
        cp.zeros(1, np.float32)


def test_a_kernel_on_the_whole_array_follows_a_task_on_a_part(cp):
    add_to_last = ab.kernel(SOURCE, "add_to_last")[1, 1]
    u, seen = cp.zeros(4, np.float32), []
    for _ in range(5):
        with ab.concurrent():
            add_to_last(ab.part(u, -1))
            seen.append(u * 2)
    assert [each.get()[3] for each in seen] == [2, 4, 6, 8, 10]


def test_a_task_may_hand_on_an_array_that_it_declares_by_a_part(cp):
    u, other = ab.zeros((2, 4), np.float32), ab.zeros(4, np.float32)
    shape = ab.task(lambda stream: u.__cuda_array_interface__["shape"], writes=ab.part(u, np.s_[:, 1]))
    assert shape.result() == (2, 4)
    with pytest.raises(ab.StateError, match="does not declare"):
        ab.task(lambda stream: other.__cuda_array_interface__, writes=ab.part(u, 0)).result()


def test_the_wait_lets_a_host_task_run(add, x):
    gate = ab.zeros(1, np.float32)
    add_from = ab.kernel(SOURCE, "add_from")[1, 1]
    with pytest.warns(RuntimeWarning, match="another library"), ab.concurrent():
        ab.host_task(lambda: time.sleep(0.05), writes=[gate])
        add_from(x, gate)
        add(x, 1)
        assert value(x) == 1


def test_an_inner_scope_and_another_coroutine_see_the_outer_ones_tasks(cp, add, x):
    async def read():
        with ab.concurrent():
            add(cp.zeros(1, np.float32), 1)
            return value(x)

    async def main():
        with ab.concurrent():
            add(x, 1)
            return await asyncio.create_task(read())

    with pytest.warns(RuntimeWarning, match=at_line(value, 1)):
        assert asyncio.run(main()) == 1


def test_each_function_that_a_scope_decorates_is_watched(add, x):
    @ab.concurrent()
    def launch():
        add(x, 1)

    @ab.concurrent()
    def read():
        add(x, 1)
        return value(x)

    for _ in range(5):
        launch()
    with pytest.warns(RuntimeWarning, match="another library"):
        assert read() == 6


def test_a_scope_may_end_on_another_thread(add, x):
    def steps():
        with ab.concurrent():
            add(x, 1)
            yield

    running = steps()
    next(running)
    closing = threading.Thread(target=running.close)
    closing.start()
    closing.join()
    assert value(x) == 1


def test_a_kernel_in_a_recording_is_named(add, x):
    line = sys._getframe().f_lineno + 3
    with pytest.warns(RuntimeWarning, match=rf"\.py:{line}, .*ab\.replay"), ab.record() as plan:
        add(x, 10)
        x += 1
    plan.run(3).wait()
    assert value(x) == 31


def test_a_recording_may_make_arrays_and_read_others(cp, add, x):
    with ab.record() as plan:
        add(made := cp.zeros(1, np.float32), value(x) + 2)
        add(uploaded := cp.asarray(np.ones(1, np.float32)), 2)
    plan.run().wait()
    assert (value(made), value(uploaded)) == (2, 3)


def test_a_read_of_what_is_only_recorded_is_named(add, x):
    with pytest.warns(RuntimeWarning, match=at_line(value, 1) + "another library's work ran at once"), ab.record():
        add(x, 1)
        value(x)


def test_a_recording_is_not_blamed_for_another_coroutine(add, x):
    other = x + 1

    async def record():
        with ab.record():
            add(x, 1)
            await asyncio.sleep(0)

    async def work_beside():
        other.__iadd__(1)

    async def main():
        await asyncio.gather(record(), work_beside())

    asyncio.run(main())
    assert value(other) == 2


def test_the_switch(x, monkeypatch):
    monkeypatch.setenv("ABREAST_WATCH", "off")
    with ab.record():
        x += 1
    monkeypatch.setenv("ABREAST_WATCH", "0")
    with pytest.raises(ab.ArgumentError, match='ABREAST_WATCH is "0"'), ab.record():
        pass


def on_the_default_stream(cp, array):
    with cp.cuda.Stream.null:
        array += 1


def test_work_that_misses_a_capture_leaves_no_plan(cp, x):
    on_the_default_stream(cp, x)
    with (
        pytest.raises(ab.StateError, match=at_line(on_the_default_stream, 2) + 'the task "step" .* another stream'),
        ab.record() as plan,
    ):
        ab.task(lambda stream: on_the_default_stream(cp, x), writes=[x], capture=True, name="step")
    with pytest.raises(ab.StateError, match="Record it again"):
        plan.run()


def test_other_work_beside_a_capture_is_only_named(cp, x):
    other = x + 1
    with pytest.warns(RuntimeWarning, match="another stream"), ab.record():
        ab.task(lambda stream: on_the_default_stream(cp, other), writes=[x], capture=True)


def test_captured_work_is_not_named(x):
    x += 1
    with ab.record():
        ab.task(lambda stream: x.__iadd__(1), writes=[x], capture=True)
    assert value(x) == 1


def test_a_function_is_replayed_after_a_scope_has_been_watched(add, x):
    step = ab.replay(lambda: x.__iadd__(1), strict=True)
    for _ in range(6):
        with ab.concurrent():
            add(x, 1)
        step()
    assert (value(x), step.replayed) == (12, 3)
