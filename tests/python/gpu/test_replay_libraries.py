"""Steps as their libraries' users write them, with and without the decorator."""

import contextlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import abreast as ab


def compare(program, least_replayed=8, strict=True):
    """`program(decorate)` gives its step and its answers, as NumPy arrays."""
    _, expected = program(lambda step: step)
    step, found = program(ab.replay(strict=strict))
    assert [each.tobytes() for each in found] == [each.tobytes() for each in expected]
    assert step.replayed >= least_replayed, step.why_not


def cupy_work(cp):
    import cupyx.scipy.sparse as sparse

    fixed = cp.asarray(np.random.default_rng(0).standard_normal((256, 256), np.float32) / 16)
    band = sparse.diags([1, -2, 1], [-1, 0, 1], (256, 256), "csr", np.float32)
    half = fixed.astype(np.float16)
    return {
        "reductions": lambda x: x / abs(x).max() - x.mean(axis=0),
        "cublas": lambda x: cp.tanh(fixed @ x),
        "tensor cores": lambda x: cp.tanh((half @ x.astype(np.float16)).astype(np.float32)),
        "cusparse": lambda x: 0.2 * x + 0.1 * (band @ x[0].copy()),
        "cufft": lambda x: cp.fft.irfft2(0.9 * cp.fft.rfft2(x)),
        "cusolver": lambda x: cp.linalg.solve(fixed + 4 * cp.eye(256, dtype=np.float32), x).copy(),
        "cumsum": lambda x: cp.sin(cp.cumsum(x.astype(np.int32)).reshape(x.shape).astype(np.float32)) + x,
    }


@pytest.mark.parametrize("name", ["reductions", "cublas", "tensor cores", "cusparse", "cufft", "cumsum"])
def test_cupy(cp, name):
    def program(decorate):
        step, xs = decorate(cupy_work(cp)[name]), [cp.asarray(np.random.default_rng(1).random((256, 256), np.float32))]
        for _ in range(14):
            xs.append(step(xs[-1]))
        return step, [each.get() for each in xs]

    compare(program)


def test_a_kernel_of_cusolvers_that_counts_its_calls_is_refused(cp):
    with pytest.raises(ab.StateError, match="gives the kernel getrf"):
        ab.replay(cupy_work(cp)["cusolver"], strict=True).repeat(9, cp.ones((256, 256), np.float32))


def test_cupys_random_numbers_are_refused(cp):
    x = cp.zeros(8)
    for draw in (lambda: cp.random.rand(8), cp.random.default_rng(0).random):
        with pytest.raises(ab.StateError, match="draws random numbers"):
            ab.replay(lambda draw=draw: x.__iadd__(draw()), strict=True).repeat(9)


def training(torch, decorate, layers, optimiser, between=lambda *given: None):
    torch.manual_seed(0)
    model = torch.nn.Sequential(*layers(torch.nn)).cuda()
    optimiser = optimiser(model.parameters())
    batches = [(torch.randn(16, 1, 8, 8, device="cuda"), torch.randint(10, (16,), device="cuda")) for _ in range(24)]

    @decorate
    def step(x, y):
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimiser.step()
        return loss

    answers = []
    for number in range(24):
        answers.append(step(*batches[number]).detach())
        between(number, model, optimiser, answers)
    answers += [*model.parameters(), *(each.grad for each in model.parameters()), torch.rand(4, device="cuda")]
    return step, [each.detach().cpu().numpy() for each in answers]


NETS = {
    "dense": lambda nn: (nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10)),
    "dropout": lambda nn: (nn.Flatten(), nn.Linear(64, 32), nn.Dropout(), nn.Linear(32, 10), nn.Dropout(0.1)),
    "convolution": lambda nn: (nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(144, 10)),
}


@pytest.fixture
def deterministic(torch, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


@pytest.mark.parametrize("net", NETS)
def test_training_with_sgd(torch, deterministic, net):
    compare(lambda decorate: training(torch, decorate, NETS[net], lambda p: torch.optim.SGD(p, 0.1, 0.9)), 16)


def test_adam_replays_only_if_it_counts_on_the_gpu(torch):
    compare(lambda decorate: training(torch, decorate, NETS["dense"], lambda p: torch.optim.Adam(p, capturable=True)))
    with pytest.raises(ab.StateError, match="capturable=True"):
        training(torch, ab.replay(strict=True), NETS["dense"], torch.optim.Adam)


@pytest.mark.parametrize("change", ["rate", "eval", "seed", "draw", "kept gradient"])
def test_what_happens_between_steps_of_training_counts(torch, change):
    def between(number, model, optimiser, answers):
        actions = {
            "rate": lambda: optimiser.param_groups[0].update(lr=0.01),
            "eval": model.eval,
            "seed": lambda: torch.manual_seed(5),
            "draw": lambda: torch.rand(100, device="cuda"),
            "kept gradient": lambda: answers.append(model[1].weight.grad.detach()),
        }
        if number == 10:
            actions[change]()

    compare(lambda decorate: training(torch, decorate, NETS["dropout"], lambda p: torch.optim.SGD(p, 0.1), between))


@pytest.mark.parametrize("zeroes", ["inside", "outside", "every other call"])
def test_gradients_follow_batches_of_two_sizes_sliced_from_one_tensor(torch, zeroes):
    def program(decorate):
        torch.manual_seed(0)
        model = torch.nn.Sequential(*NETS["dense"](torch.nn)).cuda()
        optimiser, data = torch.optim.SGD(model.parameters(), 0.01), torch.randn(40, 8, 8, device="cuda")

        def gradients(x):
            if zeroes == "inside":
                optimiser.zero_grad()
            model(x).square().mean().backward()

        step, seen = decorate(gradients), []
        for call, batch in enumerate(data.split(16) * 12):
            if zeroes == "outside" or (is_refused and call % 2 == 0):
                optimiser.zero_grad()
            step(batch)
            optimiser.step()
            seen.append(model[1].weight.grad.cpu().numpy())
        return step, seen

    is_refused = zeroes == "every other call"
    with pytest.warns(RuntimeWarning, match="is not replayed") if is_refused else contextlib.nullcontext():
        compare(program, 0 if is_refused else 28, strict=not is_refused)


def test_numbers_are_uploaded_and_views_keep_their_strides(cp, torch):
    def with_torch(u):
        v = u * torch.tensor(0.5, device="cuda")
        v[0, 0] = 1
        return torch.fft.fft2(v).imag

    def with_cupy(u):
        return cp.fft.fft2(u * cp.asarray([0.25] * 8) + u[1]).real

    for function, start in ((with_torch, torch.rand(8, 8, device="cuda")), (with_cupy, cp.random.rand(8, 8))):

        def program(decorate, function=function, start=start):
            step, us = decorate(function), [start]
            for _ in range(16):
                us.append(step(us[-1]))
            return step, [np.append(each.get(), each.strides) for each in map(cp.asarray, us)]

        compare(program)


def test_a_result_that_needs_its_autograd_graph_is_refused(torch):
    model, x = torch.nn.Linear(4, 4).cuda(), torch.ones(4, device="cuda")
    with pytest.raises(ab.StateError, match="autograd graph"):
        ab.replay(model, strict=True).repeat(9, x)
    step = ab.replay(model, strict=True)
    with torch.no_grad():
        assert all(torch.equal(step(x), model(x)) for _ in range(9))
    assert (step.replayed, step(x).requires_grad) == (6, True)


@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(0, 6), min_size=1, max_size=10))
def test_random_pytorch_steps_give_equal_bytes(torch, choices):
    operations = [
        lambda a, b: a + b,
        lambda a, b: torch.tanh(a @ b),
        lambda a, b: a.mul_(0.5),
        lambda a, b: a.t() - b.sum(0),
        lambda a, b: torch.nn.functional.dropout(a),
        lambda a, b: torch.cat([a[:8], b[8:]]),
        lambda a, b: torch.randn_like(a) * b.softmax(1),
    ]

    def program(decorate):
        @decorate
        def step(a, b):
            for choice in choices:
                a, b = operations[choice](a, b), a
            return (a + b).contiguous()

        torch.manual_seed(1)
        arrays = [torch.randn(16, 16, device="cuda") for _ in range(2)]
        for _ in range(14):
            arrays.append(step(*arrays[-2:]))
        return step, [each.cpu().numpy() for each in arrays]

    compare(program)


def test_triton(torch):
    import triton
    from triton import language

    @triton.jit
    def halve(to, source, size: language.constexpr):
        at = language.arange(0, size)
        language.store(to + at, language.load(source + at) * 0.5)

    def program(decorate):
        @decorate
        def step(x):
            halved = torch.empty_like(x)
            halve[(1,)](halved, x, 64)
            return halved + 1

        xs = [torch.arange(64.0, device="cuda")]
        for _ in range(14):
            xs.append(step(xs[-1]))
        return step, [each.cpu().numpy() for each in xs]

    compare(program)


def test_pycuda(pycuda):
    source = "__global__ void twice(float* d) { d[threadIdx.x] *= 2; }"
    twice = pycuda.compiler.SourceModule(source).get_function("twice")

    def program(decorate):
        @decorate
        def step(x):
            twice(x, block=(100, 1, 1))
            return (x + 1) * 0.25 + x * 0.125

        xs = [pycuda.gpuarray.to_gpu(np.arange(100, dtype=np.float32))]
        for _ in range(14):
            xs.append(step(xs[-1]))
        return step, [each.get() for each in xs]

    compare(program)


@pytest.mark.filterwarnings("ignore:Grid size")
def test_numba_beside_cupy_and_pytorch(cuda, cp, torch):
    @cuda.jit
    def smooth(to, source):
        i = cuda.grid(1)
        if 0 < i < to.size - 1:
            to[i] = 0.5 * (source[i - 1] + source[i + 1])

    def program(decorate):
        u, v = (cuda.to_device(np.arange(64.0) ** 2) for _ in range(2))
        as_cupy, as_torch = cp.asarray(u), torch.as_tensor(v, device="cuda")

        @decorate
        def step():
            smooth[1, 64](v, u)
            as_torch.mul_(0.9)
            smooth[1, 64](u, v)
            as_cupy.__iadd__(1)

        for _ in range(14):
            step()
        return step, [u.copy_to_host()]

    compare(program)
