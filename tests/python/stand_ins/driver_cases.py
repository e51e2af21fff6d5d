"""Calls to the driver that the real CuPy would not make. test_replay.py runs these on the fake driver."""

# The warnings are about whole blocks.
# ruff: noqa: PT031

import ctypes as c
import itertools
import time

import cupy as cp
import numpy as np
import pytest
from cupy import driver

import abreast as ab
from abreast import _core

pytestmark = pytest.mark.filterwarnings("error")


def why_not(function, *arguments):
    step = ab.replay(function)
    with pytest.warns(RuntimeWarning, match="is not replayed"):
        step.repeat(12, *arguments)
    assert step.replayed == 0
    return step.why_not


def test_an_unknown_call_is_named():
    x = cp.zeros(4, np.float32)
    assert "calls cuLaunchHostFunc" in why_not(lambda: (x.__iadd__(1), driver.report("cuLaunchHostFunc")))


def test_a_counter_that_a_library_hides_shows_in_its_kernels_arguments(monkeypatch):
    x = cp.zeros(4, np.float32)
    monkeypatch.setattr(cp, "count", itertools.count().__next__, raising=False)
    exec("def add_count(x): x += count()", vars(cp))
    assert "gives the kernel combine another argument 6" in why_not(lambda: cp.add_count(x))
    assert x.get()[0] == sum(range(12))


def test_an_upload_that_a_library_changes_is_refused(monkeypatch):
    x = cp.zeros(1, np.float32)
    monkeypatch.setattr(cp, "count", itertools.count().__next__, raising=False)
    exec("def add_count(x): x += asarray(np.float32([count()]))", vars(cp))
    assert "copies other data from the host" in why_not(lambda: cp.add_count(x))
    assert x.get()[0] == sum(range(12))


def test_large_temporaries_get_the_idle_memory_and_are_not_kept():
    x = cp.zeros(4, np.float32)
    assert "needs over 16 MiB" in why_not(lambda: x.__iadd__(cp.ndarray((35 << 20,)).size * 0 + 1))
    assert x.get()[0] == 12
    cp.get_default_memory_pool().free_all_blocks()


def test_another_subscriber_is_named():
    x, subscriber = cp.zeros(4, np.float32), c.c_void_p()
    driver.cupti.cuptiSubscribe(c.byref(subscriber), c.c_void_p(1), None)
    try:
        assert "a profiler has CUPTI" in why_not(lambda: x.__iadd__(1))
    finally:
        driver.cupti.cuptiUnsubscribe(subscriber)


def test_temporaries_that_go_back_to_the_driver_are_replaced():
    @ab.replay(strict=True)
    def step(x):
        with cp.cuda.using_allocator(cp.cuda.unpooled):
            x += (x + 1) - x
            return x + x

    x = cp.zeros(4, np.float32)
    assert [each.get()[0] for each in [step(x) for _ in range(8)]] == list(range(2, 18, 2))
    assert step.replayed == 5


def test_an_address_in_another_form_keeps_its_array_from_moving():
    distance = "driver.words(a.data.ptr, (b.data.ptr - a.data.ptr) // 4, 0)"
    exec(f"def copy_first(a, b): driver.launch('at_distance', 1, 0, {distance})", vars(cp))
    step = ab.replay(cp.copy_first)
    block = cp.zeros(64 * 300, np.float32)
    pairs = [(block[64 * n :][:1].__iadd__(n), block[64 * (20 + n * n) :][:1]) for n in range(16)]
    with pytest.warns(RuntimeWarning, match="depends on where its arguments lie"):
        [step(*pairs[number * 7 % 16]) for number in range(16)]
    assert [b.get()[0] for _, b in pairs] == list(range(16))


def test_a_generators_offset_moves_only_after_its_seed():
    started, out = _core.Started(None), cp.zeros(1, np.float32)

    def sighting(seed, offset):
        watch = _core.start_watch(started)
        driver.launch("philox", 1, 0, driver.word(out.data.ptr), driver.words(seed, offset))
        return watch.finish([(offset, offset + 4, 100)])

    assert "draws random numbers" in _core.compare_sightings(sighting(99, 0), sighting(99, 4), None).why_not
    earlier, later = sighting(100, 0), sighting(100, 4)
    replayer = _core.make_replayer(started, later, _core.compare_sightings(earlier, later, None), [], [], [], [])
    assert [(replayer.run([offset]), out.get()[0]) for offset in (8, 40)] == [(0, 108), (0, 140)]


def is_watched():
    return c.CFUNCTYPE(c.c_bool)(("has_subscriber", driver.cupti))()


ADD = 'extern "C" __global__ void add_to(float* to, float amount) { to[threadIdx.x] += amount; }'


@pytest.mark.parametrize(("library", "runs"), [(cp, 2), (ab, 0)])
def test_only_a_scopes_first_runs_on_another_librarys_memory_are_watched(library, runs):
    add, x, watched = ab.kernel(ADD), library.zeros(1, np.float32), []
    for _ in range(5):
        with ab.concurrent():
            add[1, 1](x, 1)
            watched.append(is_watched())
        assert not is_watched()
    assert watched == [True] * runs + [False] * (5 - runs)


def test_a_profile_takes_cupti_from_a_scope():
    with ab.concurrent():
        ab.kernel(ADD)[1, 1](cp.zeros(1, np.float32), 1)
        assert is_watched()
        # This CUPTI takes a subscriber, and then fails at the next step.
        with pytest.raises(ab.DeviceError, match="taking buffers"), ab.profile():
            pass
        assert not is_watched()


def test_blocks_work_while_a_profiler_has_cupti():
    x, subscriber = cp.zeros(1, np.float32), c.c_void_p()
    driver.cupti.cuptiSubscribe(c.byref(subscriber), c.c_void_p(1), None)
    try:
        with ab.record() as plan:
            ab.kernel(ADD)[1, 1](x, 1)
        with ab.concurrent():
            plan.run()
    finally:
        driver.cupti.cuptiUnsubscribe(subscriber)
    assert x.get()[0] == 1


def test_a_library_that_keeps_the_gil_lets_a_host_task_run(monkeypatch):
    monkeypatch.setattr(driver, "prototype", c.PYFUNCTYPE)
    x, gate = cp.zeros(1, np.float32), ab.zeros(1, np.float32)
    add_from = ab.kernel('extern "C" __global__ void add_from(float* to, const float* from) { *to += *from; }')
    with pytest.warns(RuntimeWarning, match="another library"), ab.concurrent():
        ab.host_task(lambda: time.sleep(0.05), writes=[gate])
        add_from[1, 1](x, gate)
        x += 1
    assert x.get()[0] == 1
