import gc
import weakref

import numpy as np
import pytest

import abreast as ab


def full(value):
    return ab.array(np.full(4, value, np.float32))


def test_a_time_loop_has_a_changing_step_and_swapped_buffers(k, ran):
    now, later, step = ab.param(full(1)), ab.param(full(0)), ab.param(0)
    with ab.record() as plan:
        k.add_from[1, 4](later, now)
        k.add[1, 4](later, step)
    expected = [1, 0]
    for number in range(10):
        step.value = number / 2
        plan.run()
        now.value, later.value = later.value, now.value
        expected = [sum(expected) + number / 2, expected[0]]
    assert [now.value.numpy()[0], later.value.numpy()[0]] == expected
    assert ran().replays >= 9
    assert "lane 0 step 2: add[1, 4]" in str(plan)


def test_functions_are_called_on_each_run_with_that_runs_values(k):
    data, step, seen = full(0), ab.param(0), []
    with ab.record() as plan:
        k.add[1, 4](data, step)
        total = ab.host_task(lambda: seen.append(step.value) or data.numpy()[0], reads=[data, step])
        doubled = ab.task(lambda stream: 2 * step.value)
        with pytest.raises(ab.StateError, match="only recorded"):
            total.result()
    assert not seen
    for step.value in range(5):
        plan.run()
    ab.wait(total)
    assert doubled.done
    assert (total.result(), doubled.result(), seen) == (10, 8, [0, 1, 2, 3, 4])


def test_a_plan_can_be_recorded_in_another(k):
    data = full(0)
    with ab.record() as inner:
        k.add[1, 4](data, 1)
        first = ab.host_task(lambda: data.numpy()[0], reads=data)
    with ab.record() as outer:
        inner.run()
        inner.run()
    del inner
    gc.collect()
    outer.run()
    assert first.result() == 2


def test_a_plan_in_a_cycle_is_collected_but_not_before_its_run_ends():
    class Solver:
        def __init__(self, log):
            self.data, self.log = full(7), log
            with ab.record() as self.plan:
                ab.host_task(self.step, reads=self.data)

        def step(self):
            self.log.append(self.data.numpy()[0])

    log = []
    solver = Solver(log)
    watch = weakref.ref(solver)
    for _ in range(20):
        solver.plan.run()
    del solver
    gc.collect()
    ab.wait()
    gc.collect()
    assert log == [7] * 20
    assert watch() is None


def test_misuse_is_named(k):
    data, amount = full(0), ab.param(1)
    with ab.record() as plan:
        task = k.add[1, 4](data, amount)
        for wait in (task.wait, data.numpy, ab.wait):
            with pytest.raises(ab.StateError, match="only recorded"):
                wait()
        with pytest.raises(ab.StateError, match="still being recorded"):
            plan.run()
        with pytest.raises(ab.StateError, match="inside record"), ab.record():
            pass
        with pytest.raises(ab.ArgumentError, match="ab.pinned"):
            ab.copy(np.zeros(4, np.float32), data)
    amount.value = 1e40
    with pytest.raises(ab.ArgumentError, match="does not fit"):
        plan.run()
    with pytest.raises(ab.ArgumentError, match="Upload it"):
        amount.value = np.zeros(4)
    assert data.numpy()[0] == 0


def test_an_exception_ends_the_recording(k):
    data = full(0)
    with pytest.raises(ZeroDivisionError), ab.record() as plan:
        k.add[1, 4](data, 1) and 1 / 0
    with pytest.raises(ab.StateError, match="Record it again"):
        plan.run()
    k.add[1, 4](data, 2)
    assert data.numpy()[0] == 2


def test_an_empty_plan_runs():
    with ab.record() as plan:
        pass
    assert plan.run().done


def test_a_plan_runs_a_number_of_times_or_until_its_flag_is_true(foreign):
    count_to = ab.kernel("__global__ void count_to(int* n, float* done) { *done = ++*n % 50 ? -0.0f : 0.5f; }")
    count, done = ab.zeros(1, np.int32), ab.zeros(1, np.float32)
    with ab.record() as plan:
        count_to[1, 1](count, done)
    assert [plan.run(times).result() for times in (0, 1, 3)] == [0, 1, 3]
    assert plan.run(times=1000, until=done).result() == 46
    assert plan.run(times=20, until=foreign(done)).result() == 20
    assert (plan.run().result(), count.numpy()[0]) == (None, 71)
    for wrong, fix in (
        ({"times": -1}, "0 or more"),
        ({"times": 2.5}, "an integer"),
        ({"until": np.zeros(1)}, "on the device"),
    ):
        with pytest.raises(ab.ArgumentError, match=fix):
            plan.run(**wrong)


def test_ctrl_c_ends_a_plans_loop(run_script):
    result = run_script("""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        never, done = ab.kernel("__global__ void never(int* done) {}"), ab.zeros(1, np.int32)
        with ab.record() as plan:
            never[1, 1](done)
        for until in (done, None):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                plan.run(times=10**15, until=until)
            except KeyboardInterrupt:
                print("interrupted")
    """)
    assert result.stdout == "interrupted\n" * 2, result.stderr
