"""These also run with no GPU, on a stand-in for CuPy, so they use little of it."""

import abc
import copy
import ctypes
import dataclasses
import functools
import gc
import os
import pickle
import random
import threading
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import abreast as ab

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def vector(cp):
    return lambda *values: cp.asarray(np.array(values or range(64), np.float32))


def first(array):
    return array.get()[0]


def test_python_stops_running_and_the_results_stay_the_same(vector, capsys):
    def smooth(u, v):
        print("ran")
        v[1:-1] = 0.5 * (u[2:] + u[:-2])
        u[:] = v + 1

    step, expected, found = ab.replay(smooth), (vector(), vector()), (vector(), vector())
    assert step.repeat(20, *found) == 20
    assert (step.replayed, step.why_not, capsys.readouterr().out) == (17, "", "ran\n" * 3)
    for _ in range(20):
        smooth(*expected)
    assert found[0].get().tobytes() == expected[0].get().tobytes()


def test_results_are_the_callers_and_temporaries_are_nobody_elses(vector):
    @ab.replay(strict=True)
    def step(x):
        x += 1
        doubled = (x + x) + 0
        return {"same": x, "pair": (doubled, doubled), "label": "kept"}

    x, results, bystanders = vector(), [], []
    for _ in range(10):
        results.append(step(x))
        bystanders.append(vector() + 7)
    assert step.replayed == 7
    assert [first(each["pair"][0]) for each in results] == list(range(2, 22, 2))
    assert all(each["same"] is x and each["pair"][0] is each["pair"][1] and each["label"] == "kept" for each in results)
    assert {first(each) for each in bystanders} == {7}


def test_new_addresses_swapped_buffers_and_several_shapes(vector):
    @ab.replay(strict=True)
    def step(to, source):
        to[:] = source * 2 + 1

    pairs = [[vector(*[0] * size), vector(*[0] * size)] for size in (3, 64)]
    for _ in range(10):
        for pair in pairs:
            step(*pair)
            pair.reverse()
    assert ([first(pair[1]) for pair in pairs], step.replayed) == ([1023, 1023], 14)
    batches = [(vector(), vector() + number) for number in range(30)]
    for batch in batches:
        step(*batch)
    assert ([first(to) for to, _ in batches], step.replayed) == (list(range(1, 61, 2)), 44)


def test_an_argument_that_moves_only_later_is_watched_again(vector):
    step = ab.replay(lambda to, source: to.__iadd__(source), strict=True)
    total, sources = vector(0), [vector(number) for number in range(10)]
    step.repeat(5, total, sources[0])
    for source in sources:
        step(total, source)
    assert (first(total), step.replayed) == (45, 11)


def test_arguments_that_come_to_overlap_get_the_functions_own_result(vector):
    def shift(to, source):
        to[:] = source + 1
        to += source

    step, arrays = ab.replay(shift), [vector(1) for _ in range(12)]
    for number in range(6):
        step(arrays[2 * number], arrays[2 * number + 1])
    both = vector(1)
    step(both, both)
    assert (first(both), step.replayed) == (4, 3)


RATE = 1.0


@pytest.mark.parametrize("place", ["global", "attribute", "cell", "dict", "host array", "class", "array"])
def test_a_setting_that_changes_later_is_noticed(vector, monkeypatch, place):
    class Settings:
        scale = 1.0

    options, table, host, cell, x = SimpleNamespace(a=1.0, unused=0), {"lr": [1.0]}, np.ones(1), 1.0, vector(0)
    options.array, instance = vector(1), Settings()

    def factor():
        return RATE * options.a * cell * table["lr"][0] * float(host[0]) * instance.scale

    step = ab.replay(lambda: x.__iadd__(options.array * factor()), strict=True)
    for options.unused in range(6):
        step()
    cell = 2.0 if place == "cell" else cell
    changes = {
        "global": lambda: monkeypatch.setitem(globals(), "RATE", 2.0),
        "attribute": lambda: setattr(options, "a", 2.0),
        "dict": lambda: table["lr"].__setitem__(0, 2.0),
        "host array": lambda: host.fill(2),
        "class": lambda: setattr(Settings, "scale", 2.0),
        "array": lambda: setattr(options, "array", vector(2)),
    }
    changes.get(place, int)()
    step.repeat(6)
    assert (first(x), step.replayed) == (18, 7)


def hidden_settings(monkeypatch):
    """For each, a function that gives 1, and one that makes it give 2."""

    class Base:
        dt = 1

    class Derived(Base):
        pass

    class Slotted:
        __slots__ = ("dt",)

    inherited, slotted, replaced, swapped = Derived(), Slotted(), Derived(), Derived()
    settings = functools.cache(lambda: SimpleNamespace(dt=1))
    source, number, record = {"dt": 1}, ctypes.c_int(1), np.ones(1, [("dt", "i4")])[0]
    bounded = functools.lru_cache(1)(lambda: source["dt"])

    def default(dt=1):
        return dt

    return {
        "cached object": (lambda: settings().dt, lambda: setattr(settings(), "dt", 2)),
        "cleared cache": (bounded, lambda: (source.update(dt=2), bounded.cache_clear())),
        "overridden": (lambda: inherited.dt, lambda: setattr(Derived, "dt", 2)),
        "unset slot": (lambda: getattr(slotted, "dt", 1), lambda: setattr(slotted, "dt", 2)),
        "__dict__": (lambda: replaced.dt, lambda: setattr(replaced, "__dict__", {"dt": 2})),
        "__class__": (lambda: swapped.dt, lambda: setattr(swapped, "__class__", type("Other", (Base,), {"dt": 2}))),
        "environment": (lambda: int(os.getenv("REPLAY_DT", "1")), lambda: monkeypatch.setenv("REPLAY_DT", "2")),
        "ctypes": (lambda: number.value, lambda: setattr(number, "value", 2)),
        "record": (lambda: int(record["dt"]), lambda: record.__setitem__("dt", 2)),
        "default": (default, lambda: setattr(default, "__defaults__", (2,))),
    }


@pytest.mark.parametrize("name", hidden_settings(None))
def test_so_is_one_that_is_well_hidden(vector, monkeypatch, name):
    (read, change), x = hidden_settings(monkeypatch)[name], vector(0)
    step = ab.replay(lambda: x.__iadd__(read()), strict=True)
    step.repeat(6)
    change()
    step.repeat(6)
    assert first(x) == 18
    assert step.replayed >= 6


def test_what_only_other_methods_use_is_no_obstacle(vector):
    @dataclasses.dataclass
    class Solver:
        x: object
        t: float = 0
        grid: object = dataclasses.field(default_factory=lambda: np.zeros(10_000))
        _random: object = dataclasses.field(default_factory=np.random.default_rng)

        @ab.replay(strict=True)
        def step(self):
            self.x += 1

        def run(self):
            for self.t in range(10):
                self.step()
            return time.time()

    solver = Solver(vector(0))
    solver.run()
    assert (first(solver.x), solver.step.replayed) == (10, 7)


def test_every_kind_of_method_and_a_returned_argument(vector):
    class Slotted:
        __slots__ = ("x",)
        step = ab.replay(lambda self, state: (self.x.__iadd__(1), state)[1], strict=True)
        static = ab.replay(staticmethod(lambda x: x.__iadd__(1)), strict=True)

    solver, state = Slotted(), {"dt": 1}
    solver.x = vector(0)
    solver.step.repeat(6, state), solver.static.repeat(6, solver.x)
    assert solver.step(state) is state
    assert (first(solver.x), solver.step.replayed, solver.static.replayed) == (13, 4, 3)
    assert pickle.loads(pickle.dumps(ab.replay(abs)))(-1) == 1


def test_it_tries_again_after_a_warm_up_and_new_keys_push_out_old_ones(vector):
    x, options = vector(0), SimpleNamespace(rate=0)
    step = ab.replay(lambda *key: x.__iadd__(options.rate))
    with pytest.warns(RuntimeWarning, match="changed too often"):
        [step() for options.rate in [*range(10), *[1] * 300]]
    assert step.replayed > 40
    for sweep in range(8):
        before = step.replayed
        [step(sweep, stage) for stage in (0, 1) * 10]
        assert step.replayed - before == 14


def impure_steps(cp, vector):
    state = SimpleNamespace(count=0, buffers=[vector(0), vector(0)], total=vector(0), history=[])
    numbers, host, generator = iter(range(99)), np.zeros(1, np.float32), np.random.default_rng(0)
    large, event = np.zeros(10_000), cp.cuda.Event()

    def counter(x):
        state.count += 1
        x += 1

    def swap(x):
        x += 1
        state.buffers.reverse()

    def rebinding(x):
        x += 1
        state.total = state.total + x

    def helper_thread(x):
        thread = threading.Thread(target=x.__iadd__, args=(1,))
        thread.start(), thread.join()

    calls = 0

    def count():
        nonlocal calls
        calls += 1

    def count_in_a_helper(x):
        x += 1
        if state.count > 1:
            count()
        else:
            state.count += 1

    class Every:
        calls = 0

        def __get__(self, *given):
            return self

        def __call__(self, x):
            self.calls += 1
            x += 1

    class Holder:
        every = Every()

    def late_import(x):
        from time import time

        x += 1 + 0 * time()

    return {
        "copies from the GPU": lambda x: x.__iadd__(1).get().size,
        "changes `host`": lambda x: x.__iadd__(cp.asarray(host.__iadd__(1)) * 0 + 1),
        "waits for the GPU": lambda x: (x.__iadd__(1), cp.cuda.get_current_stream().synchronize()),
        "changes `state.count`": counter,
        "changes `state.buffers`": swap,
        "changes `state.total`": rebinding,
        "changes `state.history`": lambda x: state.history.append(x.__iadd__(1)),
        "`time.time`, and so reads the clock": lambda x: x.__iadd__(1 + 0 * time.time()),
        "reads the clock": late_import,
        "draws random": lambda x: x.__iadd__(1 + 0 * random.random()),
        "draws random numbers": lambda x: x.__iadd__(1 + 0 * np.random.rand()),
        "`generator`, and so draws random": lambda x: x.__iadd__(1 + 0 * generator.random()),
        "uses an iterator": lambda x: x.__iadd__(1 + 0 * next(numbers)),
        "array on the host": lambda x: x.__iadd__(1 + float(large[5])),
        "an event from outside": lambda x: (x.__iadd__(1), event.record()),
        "another thread": helper_thread,
        "changes `calls`": count_in_a_helper,
        "changes `.*every.calls`": lambda x: Holder.every(x),
        "or a file": lambda x: x.__iadd__(int(Path(__file__).exists())),
        "a view of another": lambda x: x.__iadd__(1)[:1],
    }


@pytest.mark.parametrize("number", range(20))
def test_what_a_replay_would_get_wrong_runs_and_says_why_once(cp, vector, number):
    reason, function = list(impure_steps(cp, vector).items())[number]
    step, x = ab.replay(function), vector(0)
    with pytest.warns(RuntimeWarning, match=rf"is not replayed: at .*test_replay_cupy.py:\d+, it .*{reason}") as said:
        step.repeat(12, x)
    assert (first(x), step.replayed, len(said)) == (12, 0, 1)
    with pytest.raises(ab.StateError, match="is not replayed"):
        ab.replay(function, strict=True).repeat(12, x)


def test_an_upload_is_replayed_until_its_data_changes(cp, vector):
    x = vector(0)
    host = np.ones(x.size, np.float32)
    step = ab.replay(lambda: x.__iadd__(cp.asarray(host)), strict=True)
    step.repeat(10)
    host[:] = 100
    step.repeat(10)
    assert (first(x), step.replayed) == (1010, 7 + 8)


def test_an_abstract_base_class_is_no_state(vector):
    class Scheme(abc.ABC):  # noqa: B024
        rate = 1

    x, name = vector(0), "rate"
    step = ab.replay(lambda: x.__iadd__(getattr(Scheme, name)), strict=True)
    step.repeat(9)
    assert (first(x), step.replayed) == (9, 6)


def test_a_dataclass_is_returned_anew(vector):
    @dataclasses.dataclass(frozen=True)
    class State:
        x: object
        extra: SimpleNamespace

    step = ab.replay(lambda x: State(x + 1, SimpleNamespace(twice=2 * x, name="a")), strict=True)
    states = [State(vector(0), None)]
    for _ in range(12):
        states.append(step(states[-1].x))
    assert [(first(each.x), first(each.extra.twice)) for each in states[1:]] == [(n + 1, 2 * n) for n in range(12)]
    assert step.replayed == 9


def test_the_line_that_reads_on_the_host_is_named(vector):
    def plus_one(x):
        return x + 1

    def step(x):
        x += 1
        plus_one(x).get()
        x += 1

    with pytest.warns(RuntimeWarning, match=f"py:{step.__code__.co_firstlineno + 2}, it copies from the GPU"):
        ab.replay(step).repeat(6, vector())


def test_values_that_change_at_each_call_are_given_up_on(vector):
    x, options = vector(0), SimpleNamespace(rate=0)
    by_argument, by_setting = ab.replay(lambda t: x.__iadd__(t)), ab.replay(lambda: x.__iadd__(options.rate))
    with pytest.warns(RuntimeWarning, match="gets other numbers"):
        [by_argument(t) for t in range(100)]
    with pytest.warns(RuntimeWarning, match="finds `options.rate` changed too often"):
        [by_setting() for options.rate in range(100)]
    assert first(x) == 2 * sum(range(100))


def test_work_on_two_streams_keeps_its_order_with_what_is_around_it(cp, vector):
    main, side = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
    x, y = vector(0), vector(0)
    cp.cuda.Stream.null.synchronize()

    @ab.replay(strict=True)
    def step():
        x.__iadd__(1)
        side.wait_event(main.record())
        with side:
            y.__iadd__(x)
        main.wait_event(side.record())

    for _ in range(20):
        with main:
            step()
        with side:
            y += 100
    with side:
        assert (first(y), step.replayed) == (210 + 2000, 17)


ADD = 'extern "C" __global__ void add_to(float* to, float amount) { to[threadIdx.x] += amount; }'


def test_our_own_launches_and_params_replay_in_order_with_tasks_outside(cp, vector, ran):
    add, amount, theirs, ours = ab.kernel(ADD), ab.param(1), vector(0), ab.zeros(1, np.float32)

    @ab.replay(strict=True)
    def step(ours):
        add[1, 1](theirs, amount)
        theirs.__iadd__(theirs)
        ab.copy(ours, theirs)
        add[1, 1](ours, 0.5)

    expected = 0
    with cp.cuda.Stream():
        for number in range(16):
            amount.value = 1 + number // 8
            step(ours)
            add[1, 1](ours, 100)
            expected = 2 * (expected + amount.value)
            if number % 3 == 0:
                assert ours.numpy()[0] == expected + 100.5
        ran()
        step(ours)
    assert (step.replayed, ran().tasks) == (12, 0)


@pytest.mark.parametrize("way", ["wait", "host task", "download"])
def test_our_own_work_on_the_host_is_refused(gpu, way):
    add, ours = ab.kernel(ADD), ab.zeros(1, np.float32)
    end, reason = {
        "wait": (lambda task: task.wait(), "waits for"),
        "host task": (lambda task: ab.host_task(int), "submits a host task"),
        "download": (lambda task: ours.numpy(), "waits for|a copy with the host"),
    }[way]
    with pytest.warns(RuntimeWarning, match=reason):
        ab.replay(lambda: end(add[1, 1](ours, 1))).repeat(9)
    assert ours.numpy()[0] == 9


def test_each_object_has_its_own_recordings_which_go_with_it(vector):
    class Solver:
        def __init__(self, amount):
            self.x, self.amount = vector(0), amount

        @ab.replay(strict=True)
        def step(self):
            self.x += self.amount

    solvers = [Solver(amount) for amount in range(12)]
    for _ in range(6):
        for solver in solvers:
            solver.step()
    assert [(first(each.x), each.step.replayed) for each in solvers] == [(6 * each, 3) for each in range(12)]
    twin = copy.copy(solvers[1])
    twin.x = vector(0)
    twin.step()
    assert (first(twin.x), first(solvers[1].x)) == (1, 6)
    gone = weakref.ref(solvers.pop(0))
    gc.collect()
    assert gone() is None


def test_a_replayed_function_inside_another_is_part_of_it(vector):
    options, x = SimpleNamespace(amount=1), vector(0)
    inner = ab.replay(lambda: x.__iadd__(options.amount), strict=True)
    outer = ab.replay(lambda: (inner(), inner()), strict=True)
    inner.repeat(5), outer.repeat(5)
    options.amount = 10
    outer.repeat(5)
    assert (first(x), outer.replayed) == (115, 5)


def test_an_exception_in_a_watched_call_passes_and_leaves_nothing_behind(vector):
    options, x = SimpleNamespace(fails=False), vector(0)
    step = ab.replay(lambda: x.__iadd__(1 // (not options.fails)), strict=True)
    step()
    options.fails = True
    with pytest.raises(ZeroDivisionError):
        step()
    options.fails = False
    step.repeat(4)
    assert (first(x), step.replayed) == (5, 2)


def test_repeat_stops_at_the_call_that_sets_the_flag(cp, vector):
    def step(flags, done):
        done[:] = flags[:1]
        flags[:-1] = flags[1:].copy()

    for most, calls in ((100, 40), (40, 40), (25, 25)):
        flags, done, replayed = vector(*[-0.0] * 39, 1, 0), vector(0), ab.replay(step, strict=True)
        assert replayed.repeat(most, flags, done, until=done) == calls == replayed.replayed + 3
        assert list(flags.get().nonzero()[0]) == ([14] if most == 25 else [])
        assert replayed._looped > calls // 2
    with pytest.raises(ab.ArgumentError, match="an array of one element"):
        replayed.repeat(1, flags, done, until=flags)


OPERATIONS = st.tuples(st.sampled_from("+-*=sn"), st.integers(0, 7), st.integers(0, 7))


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(OPERATIONS, min_size=1, max_size=12), st.lists(st.permutations(range(5)), min_size=12, max_size=12))
def test_random_steps_on_changing_arrays_give_equal_bytes(vector, operations, choices):
    def step(a, b, c):
        values = [a, b, c]
        for operation, i, j in operations:
            x, y = values[i % len(values)], values[j % len(values)]
            if operation == "=":
                x[:] = y + 0.5
            elif operation == "s":
                x[1:] = y[:-1] * 0.25
            elif operation == "n":
                x += 1
            else:
                values.append(x + y if operation == "+" else x - y if operation == "-" else x * 0.75)
        return values[-1] + 1

    outcomes, replayed = [], ab.replay(step, strict=True)
    for function in (step, replayed):
        arrays = [vector() * (number + 1) for number in range(5)]
        results = [function(*(arrays[each] for each in choice[:3])) for choice in choices]
        outcomes.append([each.get().tobytes() for each in arrays + results])
    assert outcomes[0] == outcomes[1]
    assert replayed.replayed >= 6
