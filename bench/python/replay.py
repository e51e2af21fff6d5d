"""Usage: python replay.py [slices] [libraries] [training] [dropout] [dense] [pycuda] [numba] [solver] ...

Each program runs undecorated and decorated, and must give equal answers. Exits with 1 if a target is missed.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import abreast as ab

WARM_UP_ROUNDS, ROUNDS = 3, 5
Decorate = Callable[[Any], Any]


@dataclass
class Program:
    step: Any
    run: Callable[[], int]  # makes some calls, and gives their number
    answer: Callable[[], Any]  # waits for them


def looping(step: Any, answer: Callable[[], Any], *arguments: object, calls: int = 100) -> Program:
    return Program(step, lambda: len([step(*arguments) for _ in range(calls)]), answer)


def cupy_capture(function: Any) -> Any:
    """What a user would do by hand: warm up, capture on a stream, and then launch the graph."""
    import cupy as cp

    stream, pool, made = cp.cuda.Stream(), cp.cuda.MemoryPool(), []

    def step(*arguments: object) -> None:
        if not made:
            with stream, cp.cuda.using_allocator(pool.malloc):
                function(*arguments)
                stream.begin_capture()
                function(*arguments)
                made.append(stream.end_capture())
        else:
            made[0].launch()

    return step


def torch_capture(function: Any) -> Any:
    """PyTorch's own recipe: warm up on a side stream, capture, and copy each batch into the graph's inputs."""
    import torch

    side, graph, inputs, results, warm_ups = torch.cuda.Stream(), torch.cuda.CUDAGraph(), [], [], iter(range(3))

    def step(*batch: Any) -> Any:
        if not inputs and next(warm_ups, None) is not None:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                result = function(*batch).detach()
            torch.cuda.current_stream().wait_stream(side)
            return result
        if not inputs:
            inputs.extend(each.clone() for each in batch)
            with torch.cuda.graph(graph):
                results.append(function(*inputs))
        for static, fresh in zip(inputs, batch, strict=True):
            static.copy_(fresh)
        graph.replay()
        return results[0]

    return step


def numba_capture(function: Any) -> Any:
    """Numba has no capture of its own, so its launches are given a stream of CuPy's."""
    import cupy as cp
    from numba import cuda

    stream, made = cp.cuda.Stream(), []

    def step(*arguments: object) -> None:
        if made:
            made[0].launch()
            return
        theirs = cuda.external_stream(stream.ptr)
        function(*arguments, theirs)
        stream.begin_capture()
        function(*arguments, theirs)
        made.append(stream.end_capture())

    return step


def slices(decorate: Decorate, size: int = 150, calls: int = 100) -> Program:
    import cupy as cp

    @decorate
    def step(u: Any, v: Any) -> None:
        for to, source in ((v, u), (u, v)) * 5:
            to[1:-1, 1:-1] = 0.25 * (source[2:, 1:-1] + source[:-2, 1:-1] + source[1:-1, 2:] + source[1:-1, :-2])

    u = cp.asarray(np.random.default_rng(0).random((size, size)))
    return looping(step, lambda: u[1].get(), u, u.copy(), calls=calls)


def refused(decorate: Decorate) -> Program:
    inner = slices(lambda step: step)
    u = sys.modules["cupy"].ones((150, 150))
    return looping(decorate(lambda v: (inner.step(u, v), float(u[5, 5]))), lambda: u[1].get(), u.copy(), calls=20)


def libraries(decorate: Decorate) -> Program:
    import cupy as cp
    from cupyx.scipy import sparse

    dense = cp.asarray(np.random.default_rng(0).standard_normal((256, 256)) / 16)
    band = sparse.diags([1, -2, 1], [-1, 0, 1], (256, 256), "csr", np.float64)

    @decorate
    def step(x: Any) -> None:
        for _ in range(5):
            y = cp.tanh(dense @ x) + 0.1 * (band @ x)
            x[:] = cp.fft.irfft(0.9 * cp.fft.rfft(y)) + 0.1

    x = cp.ones(256)
    return looping(step, x.get, x, calls=50)


def training(decorate: Decorate, dropout: float = 0, is_dense: bool = False) -> Program:
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layers = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(dropout), nn.Linear(8 * 14 * 14, 10)
    if is_dense:
        layers = nn.Flatten(), nn.Linear(256, 64), nn.ReLU(), nn.Dropout(dropout), nn.Linear(64, 10)
    model = nn.Sequential(*layers).cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    batches = [(torch.randn(32, 1, 16, 16, device="cuda"), torch.randint(10, (32,), device="cuda")) for _ in range(50)]

    @decorate
    def step(x: Any, y: Any) -> Any:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimiser.step()
        return loss

    offset = torch.cuda.default_generators[0].get_offset()

    def run() -> int:
        torch.cuda.default_generators[0].set_offset(offset)  # the contenders take turns, and must draw the same numbers
        return len([step(*each) for each in batches])

    return Program(step, run, lambda: layers[-1].bias.detach().cpu().numpy())


def pycuda(decorate: Decorate) -> Program:
    import pycuda.autoprimaryctx  # noqa: F401
    from pycuda import compiler, gpuarray

    source = "__global__ void damp(float* d) { d[threadIdx.x] = 0.5f * d[threadIdx.x] + 1; }"
    damp = compiler.SourceModule(source).get_function("damp")

    @decorate
    def step(x: Any) -> None:
        for _ in range(10):
            damp(x, block=(400, 1, 1))
            x += 0.25 * x

    x = gpuarray.to_gpu(np.arange(400, dtype=np.float32))
    return looping(step, x.get, x)


def numba(decorate: Decorate) -> Program:
    np.row_stack = np.vstack  # numba-cuda needs it, and NumPy 2.5 has none
    from numba import cuda

    @cuda.jit
    def smooth(to: Any, source: Any) -> None:
        i = cuda.grid(1)
        if 0 < i < to.size - 1:
            to[i] = 0.5 * (source[i - 1] + source[i + 1])

    @decorate
    def step(u: Any, v: Any, stream: Any = 0) -> None:
        for _ in range(10):
            smooth[4, 256, stream](v, u)
            smooth[4, 256, stream](u, v)

    u, v = (cuda.to_device(np.arange(1024.0) ** 2) for _ in range(2))
    return looping(step, u.copy_to_host, u, v)


def solver(decorate: Decorate) -> Program:
    import cupy as cp

    b = cp.zeros((258, 258))
    b[1:-1, 1:-1] = 1
    x, r, p, ap, rr, done = *(cp.zeros_like(b) for _ in range(4)), cp.zeros(()), cp.zeros((), bool)

    @decorate
    def step() -> None:
        ap[1:-1, 1:-1] = 4 * p[1:-1, 1:-1] - p[2:, 1:-1] - p[:-2, 1:-1] - p[1:-1, 2:] - p[1:-1, :-2]
        alpha = rr / cp.vdot(p, ap)
        x[...] += alpha * p
        r[...] -= alpha * ap
        new = cp.vdot(r, r)
        p[...] = r + new / rr * p
        rr[...] = new
        cp.less(new, 1e-8, out=done)

    def run() -> int:
        x[...], r[...], p[...], rr[...] = 0, b, b, cp.vdot(b, b)
        if hasattr(step, "repeat"):
            return step.repeat(10_000, until=done)
        return next(calls for calls in range(1, 10_001) if step() or done)

    return Program(step, run, x.get)


# The program, its least speed against the undecorated one, and how to capture it by hand if that can be done.
# CuPy refuses cuBLAS in a capture, which the solver needs too, and gpuarray arithmetic takes no stream.
ROWS: dict[str, tuple[Callable[[Decorate], Program], float, Decorate | None]] = {
    "slices": (slices, 9, cupy_capture),
    "libraries": (libraries, 9, None),
    "training": (training, 20, torch_capture),
    "dropout": (lambda decorate: training(decorate, 0.2), 20, torch_capture),
    "dense": (lambda decorate: training(decorate, 0.2, is_dense=True), 20, torch_capture),
    "pycuda": (pycuda, 8, None),
    "numba": (numba, 20, numba_capture),
    "solver": (solver, 6, None),
    "large": (lambda decorate: slices(decorate, 4096, 3), 0.98, cupy_capture),
    "refused": (refused, 0.98, None),
}


def measure(programs: list[Program]) -> list[tuple[float, float, bytes]]:
    """For each, the microseconds for a call until its work has ended, and on the host alone; and the last answer."""
    rounds = [[time_once(program) for program in programs] for _ in range(WARM_UP_ROUNDS + ROUNDS)]
    timed = [list(zip(*own, strict=True)) for own in zip(*rounds[WARM_UP_ROUNDS:], strict=True)]
    return [(statistics.median(wholes), statistics.median(hosts), answers[-1]) for wholes, hosts, answers in timed]


def time_once(program: Program) -> tuple[float, float, bytes]:
    program.answer()
    start = time.perf_counter()
    calls = program.run()
    host = time.perf_counter() - start
    answer = program.answer()
    return 1e6 * (time.perf_counter() - start) / calls, 1e6 * host / calls, answer.tobytes()


def report(name: str) -> bool:
    make, target, capture = ROWS[name]
    program = make(ab.replay(strict=name != "refused"))
    programs = [make(lambda step: step), program, *([make(capture)] if capture else [])]
    (plain, _, expected), (replayed, host, found), *others = measure(programs)
    by_hand, by_hands_host, captured = others[0] if others else (0, 0, expected)
    if not found == captured == expected or (program.step.why_not == "") == (name == "refused"):
        raise RuntimeError(f"The benchmark is void: {name} gave a wrong answer or took another path")
    is_met = plain / replayed >= target and (not by_hand or replayed <= 1.1 * by_hand)
    beside = f"{by_hand:.1f} | {by_hands_host:.1f}" if by_hand else " | "
    times = f"{plain:.0f} | {replayed:.1f} | {host:.1f} | {beside}"
    print(f"| {name} | {times} | {target}x | {plain / replayed:.2f}x | {'met' if is_met else 'MISSED'} |", flush=True)
    return is_met


def main(names: list[str]) -> int:
    if not set(names) <= set(ROWS):
        sys.exit(__doc__)
    warnings.filterwarnings("ignore", "Grid size|.*is not replayed")
    print(
        "| a step of | undecorated, us | replayed | of which the host | by hand | of which the host "
        "| target | measured | |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|---|")
    results = [report(name) for name in names or ROWS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
