"""Calls that are made while PyTorch or CuPy captures a CUDA graph."""

import contextlib
import gc
import time

import numpy as np
import pytest

import abreast as ab


class PyTorch:
    name = "PyTorch"

    def __init__(self, request):
        self.torch = request.getfixturevalue("torch")
        self.view = self.torch.from_dlpack

    def zeros(self):
        return self.torch.zeros(4, device="cuda")

    def capture(self):
        self.graph = self.torch.cuda.CUDAGraph()
        return self.torch.cuda.graph(self.graph)

    def replay(self):
        self.graph.replay()


class CuPy:
    name = "CuPy"

    def __init__(self, request):
        self.cp = request.getfixturevalue("cp")
        self.view = self.cp.asarray

    def zeros(self):
        array = self.cp.zeros(4, np.float32)
        array += 0  # compiled before any capture
        return array

    @contextlib.contextmanager
    def capture(self):
        self.cp.cuda.Device().synchronize()
        with self.cp.cuda.Stream() as stream:
            stream.begin_capture()
            try:
                yield
            finally:
                self.graph = stream.end_capture()

    def replay(self):
        self.graph.launch()


@pytest.fixture(params=[PyTorch, CuPy])
def library(request):
    return request.param(request)


@pytest.mark.parametrize("around", [contextlib.nullcontext, ab.concurrent])
@pytest.mark.parametrize("inside", [contextlib.nullcontext, ab.concurrent, ab.urgent])
def test_launches_join_the_graph(k, library, ran, around, inside):
    theirs, add = library.zeros(), k.add[1, 4]
    add(theirs, 1).wait()
    ran()
    with around(), library.capture(), inside():
        theirs += 10
        add(theirs, 1)
    assert (ran().launches, theirs[0].item()) == (0, 1)
    for _ in range(3):
        library.replay()
    add(theirs, 1).wait()
    assert theirs[0].item() == 35


def test_copies_tasks_plans_and_our_own_arrays_join_too(k, library):
    theirs, ours, add_from = library.zeros(), ab.zeros(4, np.float32), k.add_from[1, 4]
    step = ab.array(np.ones(4, np.float32))
    with ab.record() as plan:
        add_from(ours, step)
    with library.capture():
        plan.run()
        ab.copy(theirs, ours)
        assert ab.task(lambda stream: theirs.__iadd__(100) is theirs, writes=theirs).result()
        library.view(ours).__iadd__(10)
    del plan, step
    gc.collect()
    others = [ab.array(np.full(4, -1, np.float32)) for _ in range(20)]
    for run in range(1, 4):
        library.replay()
        assert (ours.numpy()[0], theirs[0].item()) == (11 * run, 11 * run + 90)
    assert others[0].numpy()[0] == -1


def test_what_cannot_join_is_refused_at_the_call(k, library):
    theirs, taken, add = library.zeros(), ab.asarray(library.zeros()), k.add[1, 4]
    calls = [
        lambda: add(taken, 1),
        lambda: ab.asarray(theirs),
        lambda: ab.host_task(print),
        lambda: ab.array([1.0]),
        lambda: add(np.zeros(4, np.float32), 1),
        lambda: ab.wait(theirs),
        lambda: ab.copy(np.zeros(4, np.float32), theirs),
        lambda: ab.Covariance().update(theirs),
    ]
    with library.capture():
        add(theirs, 1)
        for call in calls:
            with pytest.raises(ab.StateError, match=f"{library.name} is capturing a CUDA graph"):
                call()
    library.replay()
    assert (theirs[0].item(), taken.numpy()[0]) == (1, 0)


def test_a_capture_survives_tasks_in_flight_and_dropped_arrays(k, library):
    theirs, exported, busy = library.zeros(), ab.zeros(4, np.float32), ab.zeros(4, np.float32)
    add = k.add[1, 4]
    library.view(exported)
    ab.host_task(lambda: time.sleep(0.5), writes=busy)
    for _ in range(300):
        add(busy, 1)
    last = ab.host_task(busy.numpy, reads=busy)
    with library.capture():
        del exported
        add(theirs, 1)
        assert last.result()[0] == 300
    library.replay()
    assert theirs[0].item() == 1


def test_a_param_that_a_captured_task_read_cannot_change_unnoticed(cp):
    data, amount = cp.zeros(4) + 0.0, ab.param(1.0)
    with ab.record() as plan:
        ab.task(lambda stream: cp.add(data, amount.value, out=data), writes=data, capture=True, name="step")
    plan.run()
    amount.value = 2.0
    with pytest.raises(ab.StateError, match='"step" read a Param'):
        plan.run()
    assert data[0] == 1


def test_a_launch_takes_its_turn_on_the_branch_that_it_names(k, torch):
    data, branch, graph = torch.zeros(4, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    add = k.add
    torch.cuda._sleep(1), data.mul_(1)
    with torch.cuda.graph(graph):
        branch.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(branch):
            torch.cuda._sleep(20_000_000)
            data.mul_(2)
        add[1, 4, branch](data, 1)
        with torch.cuda.stream(branch):
            data.mul_(10)
        torch.cuda.current_stream().wait_stream(branch)
    graph.replay()
    graph.replay()
    assert data[0].item() == 210


def test_a_plan_with_params_says_that_it_joins_with_their_present_values(k, library):
    theirs, amount = library.zeros(), ab.param(2)
    with ab.record() as plan:
        k.add[1, 4](theirs, amount)
    with library.capture(), pytest.warns(RuntimeWarning, match="present values"):
        plan.run()
    library.replay()
    assert theirs[0].item() == 2
