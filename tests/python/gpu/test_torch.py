import gc

import numpy as np
import pytest

import abreast as ab


@pytest.fixture
def models(torch):
    torch.manual_seed(0)
    nn = torch.nn

    def make():
        return nn.Sequential(nn.Conv1d(4, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 510, 16), nn.Tanh()).cuda()

    return [make() for _ in range(4)]


def test_a_callback_runs_a_model(torch, models):
    x = torch.randn(8, 4, 512, device="cuda")
    task = ab.task(lambda stream: (torch.cuda.current_stream().cuda_stream == int(stream), models[0](x)), reads=[x])
    was_current, y = task.result()
    assert was_current
    assert torch.equal(y, models[0](x))


def test_captured_models_survive_allocation_between_runs(torch, models, ran):
    x, calls = torch.empty(8, 4, 512, device="cuda"), []
    with torch.no_grad(), ab.record() as plan:
        tasks = [
            ab.task(lambda stream, model=model: calls.append(1) or model(x), reads=[x], capture=True)
            for model in models
        ]
    assert "lane 3" in str(plan)
    for _ in range(5):
        gc.collect()
        torch.cuda.empty_cache()
        others = [torch.full((8, 8, 510), 7.0, device="cuda") for _ in range(20)]
        torch.cuda._sleep(10_000_000)
        x.normal_()
        plan.run()
        for task, model in zip(tasks, models, strict=True):
            assert torch.equal(task.result(), model(x))
        assert all(bool((each == 7).all()) for each in others)
    assert (len(calls), ran().replays) == (4, 5)


def test_a_captured_result_orders_what_follows_and_its_pool_goes_with_the_plan(torch, k):
    x, made = torch.ones(1 << 24, device="cuda"), []
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    with ab.record() as plan:
        ab.task(lambda stream: made.append(torch.cuda._sleep(10_000_000) or x * 2) or made[0], reads=x, capture=True)
        k.add[1, 4](made[0], 1)
    for _ in range(2):
        plan.run()
        assert made[0][:5].tolist() == [3, 3, 3, 3, 2]
    ab.wait()
    del plan
    made.clear()
    gc.collect()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() < before + x.nbytes


def test_a_captured_training_step_replays(torch):
    weight = torch.ones(1000, device="cuda", requires_grad=True)

    def step(stream):
        (gradient,) = torch.autograd.grad((weight * weight).sum(), weight)
        weight.data -= 0.25 * gradient

    with ab.record() as plan:
        ab.task(step, writes=[weight], capture=True)
    for _ in range(3):
        others = [torch.full((1000,), 7.0, device="cuda") for _ in range(10)]
        plan.run()
    assert weight[0].item() == 0.125
    assert all(bool((each == 7).all()) for each in others)


def test_a_capture_that_waits_is_an_error_and_loses_nothing(torch):
    x = torch.ones(4, device="cuda")
    with pytest.raises(RuntimeError, match="captur"), ab.record():
        ab.task(lambda stream: x.sum().item(), reads=x, capture=True)
    assert ab.task(lambda stream: x + 1, reads=x).result().tolist() == [2] * 4


def test_tensors_of_every_kind(torch, k):
    parameter = torch.nn.Parameter(torch.zeros(4, device="cuda"))
    on_host = torch.zeros(4)
    k.add[1, 4](parameter, 1)
    k.add_from[1, 4](on_host, parameter)
    assert on_host.tolist() == [1] * 4

    eighths = ab.task(lambda stream: parameter.detach().to(torch.float8_e4m3fn), reads=parameter).result()
    assert ab.asarray(eighths).view(np.uint8).numpy().tolist() == [0x38] * 4

    halves = ab.array(torch.ones(4, dtype=torch.bfloat16, device="cuda"))
    assert torch.from_dlpack(halves).dtype == torch.bfloat16
    ours = ab.zeros((2, 2), torch.float32)
    assert torch.as_tensor(ours, device="cuda").data_ptr() == ours.ptr
    assert np.from_dlpack(ours, device="cpu").tolist() == [[0, 0], [0, 0]]
    for odd in (torch.eye(2, device="cuda").to_sparse(), torch.ones(2, dtype=torch.complex64, device="cuda").conj()):
        with pytest.raises(ab.ArgumentError, match="argument 1 is a .*tensor"):
            k.add[1, 1](odd, 1)


@pytest.mark.parametrize(("imported", "overlaps"), [("torch", True), ("cupy, torch", False)])
def test_with_pytorch_alone_a_task_does_not_wait_for_another_tasks_inputs(run_script, torch, cp, imported, overlaps):
    result = run_script(
        f"""
        import time, {imported}
        slow, quick, made = (torch.zeros(4, device="cuda") for _ in range(3))
        torch.cuda._sleep(1), quick.add_(made), made.add_(0), torch.cuda.synchronize()
        with ab.concurrent():
            first = ab.task(lambda stream: torch.cuda._sleep(1_000_000_000), writes=slow)
            ab.task(lambda stream: None, writes=slow)
            ab.task(lambda stream: None, writes=quick).wait()
            print(not first.done)
            torch.cuda._sleep(50_000_000)
            made.add_(5)
            ab.task(lambda stream: quick.add_(made), writes=quick)
        print(quick[0].item())
        """
    )
    assert result.stdout.split() == [str(overlaps), "5.0"], result.stderr
