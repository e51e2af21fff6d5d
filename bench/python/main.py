"""Usage: python main.py [cupy] [pycuda] [numba] [launch] [torch] [input] [tables] [curand]

Exits with 1 if a target is missed. A wrong answer, or work that takes another path than it should, is an error.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import libraries
import numpy as np
import sweeps
from libraries import DATASETS, SIZE, STEPS, Library
from table import Contender, Table

import abreast as ab


def contender(
    name: str, run: Callable[[], object], arrays: list[Any], steps: int, path: tuple[int, int, int] = (0, 0, 0)
) -> Contender:
    expected = (3**steps - 1) // 2 % 2**32

    def reset() -> None:
        for array in arrays:
            ab.zero(array)
        ab.wait()

    def is_right() -> bool:
        return all((ab.array(each).numpy() == expected).all() for each in arrays)

    return Contender(name, run, reset, is_right, path, is_fused=path[0] != 0)


def submit(kernel: ab.Kernel, arrays: list[Any]) -> None:
    for _ in range(STEPS):
        for array in arrays:
            kernel[1, SIZE](array)


def in_scope(kernel: ab.Kernel, arrays: list[Any]) -> None:
    with ab.concurrent():
        submit(kernel, arrays)
    ab.wait()


def tiny_kernels(table: Table, library: Library, speed: float, on_its_arrays: float) -> None:
    row = f"{DATASETS} x {STEPS} tiny kernels, {library.name}"
    ours = [ab.empty(SIZE, np.uint32) for _ in range(DATASETS)]
    contenders = [
        contender(name, lambda loop=loop: (loop(), library.synchronize()), library.arrays, STEPS)
        for name, loop in library.loops.items()
    ]
    kernel = ab.kernel(library.kernel)
    launches = DATASETS * STEPS
    kernels, path = {"": kernel}, (launches, 0, 1)
    if library.name == "PyCUDA":
        kernels[", from source"] = ab.kernel(libraries.SOURCE)
    targets = {}
    for origin, each in kernels.items():
        for whose, arrays, least in (("our", ours, speed), ("its", library.arrays, on_its_arrays)):
            name = f"abreast scope, {whose} arrays{origin}"
            contenders.append(contender(name, functools.partial(in_scope, each, arrays), arrays, STEPS, path))
            targets[name] = least
    if library.name == "CuPy":
        with ab.record() as plan:
            submit(kernel, ours)
        contenders.append(contender("abreast plan", lambda: plan.run().wait(), ours, STEPS, path))
        targets["abreast plan"] = 100
    table.time(row, contenders)
    for name, least in targets.items():
        table.expect(row, name, "a stream each", speed=least)
    if library.name == "PyCUDA":
        table.expect(row, "abreast scope, our arrays", "abreast scope, our arrays, from source", speed=1 / 1.1)


def lone_launches(table: Table) -> None:
    row, count, library = "1,000 launches outside a scope", 1000, libraries.cupy()
    theirs, raw = library.arrays[0], library.kernel
    ours, kernel = ab.empty(SIZE, np.uint32), ab.kernel(raw)

    def with_cupy() -> None:
        for _ in range(count):
            raw((1,), (SIZE,), (theirs,))
        library.synchronize()

    def with_abreast(array: object) -> None:
        for _ in range(count):
            kernel[1, SIZE](array)
        ab.wait()

    table.time(
        row,
        [
            contender("CuPy", with_cupy, [theirs], count),
            contender("abreast, our array", lambda: with_abreast(ours), [ours], count, (0, count, 0)),
            contender("abreast, CuPy's array", lambda: with_abreast(theirs), [theirs], count, (0, count, 0)),
        ],
    )
    table.expect(row, "abreast, our array", "CuPy", speed=1)


def torch_models(table: Table) -> None:
    import torch
    from torch import nn

    torch.set_grad_enabled(False)
    models = [
        nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(128, 128), nn.GELU()))).cuda() for _ in range(8)
    ]
    streams = [torch.cuda.Stream() for _ in models]
    x = torch.randn(16, 128, device="cuda")
    latest: list[Any] = []

    def eager() -> None:
        latest[:] = [model(x) for model in models]
        torch.cuda.synchronize()

    def eager_on_streams() -> None:
        latest.clear()
        for model, stream in zip(models, streams, strict=True):
            with torch.cuda.stream(stream):
                latest.append(model(x))
        torch.cuda.synchronize()

    eager_on_streams()
    graphs, graph_outputs = [torch.cuda.CUDAGraph() for _ in models], []
    for model, stream, graph in zip(models, streams, graphs, strict=True):
        with torch.cuda.graph(graph, stream=stream):
            graph_outputs.append(model(x))

    def replay_graphs() -> None:
        for stream, graph in zip(streams, graphs, strict=True):
            torch.cuda.set_stream(stream)
            graph.replay()
        torch.cuda.set_stream(torch.cuda.default_stream())
        torch.cuda.synchronize()

    with ab.record() as plan:
        tasks = [ab.task(lambda stream, model=model: model(x), reads=[x], capture=True) for model in models]

    def new_input() -> None:
        x.normal_()
        torch.cuda.synchronize()

    def checking(outputs: Callable[[], list[Any]]) -> Callable[[], bool]:
        return lambda: all(torch.equal(y, model(x)) for y, model in zip(outputs(), models, strict=True))

    row = "eight small PyTorch models"
    table.time(
        row,
        [
            Contender("eager", eager, new_input, checking(lambda: latest)),
            Contender("eager, a stream each", eager_on_streams, new_input, checking(lambda: latest)),
            Contender("a graph and a stream each", replay_graphs, new_input, checking(lambda: graph_outputs)),
            Contender(
                "abreast plan",
                lambda: plan.run().wait(),
                new_input,
                checking(lambda: [task.result() for task in tasks]),
                (0, 0, 1),
            ),
        ],
    )
    table.expect(row, "abreast plan", "eager", speed=5)
    table.expect(row, "abreast plan", "a graph and a stream each", speed=1 / 1.1)


ROWS: dict[str, Callable[[Table], None]] = {
    "cupy": lambda table: tiny_kernels(table, libraries.cupy(), 5, 5),
    "pycuda": lambda table: tiny_kernels(table, libraries.pycuda(), 6, 3),
    "numba": lambda table: tiny_kernels(table, libraries.numba(), 10, 5),
    "launch": lone_launches,
    "torch": torch_models,
    "input": sweeps.shared_input,
    "tables": sweeps.tables,
    "curand": sweeps.monte_carlo,
}


def main(names: list[str]) -> int:
    if not set(names) <= set(ROWS):
        sys.exit(__doc__)
    if not ab.device_info().is_gpu:
        sys.exit("These benchmarks need a GPU.")
    print(ab.device_info())
    table = Table()
    for name in names or ROWS:
        ROWS[name](table)
    table.print_targets()
    return 0 if table.all_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
