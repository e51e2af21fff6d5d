"""ab.cov beside torch.cov and cupy.cov, or on the CPU device beside numpy.cov. Exits with 1 if a target is missed."""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import abreast as ab

TIMED_RUNS = 5
# A call this short is made twice, and the second is timed: the others have had the CPU's caches meanwhile.
SHORT_MS = 20


def timed(contenders: dict[str, Callable[[], Any]]) -> dict[str, tuple[float, Any]]:
    """Each one's median milliseconds, and its result. They take turns."""
    results, times = {}, {name: [] for name in contenders}

    def milliseconds(name: str) -> float:
        start = time.perf_counter()
        results[name] = contenders[name]()
        return 1000 * (time.perf_counter() - start)

    for _ in range(1 + TIMED_RUNS):
        for name in contenders:
            first = milliseconds(name)
            times[name].append(first if first > SHORT_MS else milliseconds(name))
    return {name: (statistics.median(times[name][1:]), results[name]) for name in contenders}


def print_row(data: str, dtype: str, contenders: dict[str, Callable[[], Any]], least: float) -> bool:
    before = ab.counters()
    outcomes = timed(contenders)
    if ((ab.counters() - before).launches > 0) != ab.device_info().is_gpu:
        raise RuntimeError("The benchmark is void: abreast took another path")
    ours, answer = outcomes.pop("abreast")
    name, (theirs, expected) = min(outcomes.items(), key=lambda outcome: outcome[1][0])
    on_host = [ab.array(each).numpy() for each in (answer, expected)]
    if on_host[0].dtype != dtype or not np.allclose(*on_host, rtol=0, atol=1e-3 if dtype == "float32" else 1e-10):
        raise RuntimeError("The benchmark is void: the answers differ")
    verdict = "met" if theirs / ours >= least else "MISSED"
    print(
        f"| {data} | {dtype} | {name} | {theirs:.2f} | {ours:.2f} | {least}x | {theirs / ours:.2f}x | {verdict} |",
        flush=True,
    )
    return verdict == "met"


def waited(result: Any) -> Any:
    sys.modules["torch"].cuda.synchronize()
    return result


def on_a_gpu(rows: int, columns: int, least: float, dtype: str) -> bool:
    import cupy as cp
    import torch

    x = torch.randn(rows, columns, dtype=getattr(torch, dtype), device="cuda")
    same, on_host = cp.asarray(x), x.cpu().numpy()
    in_place = {
        "abreast": lambda: waited(ab.cov(x, rowvar=False, dtype=dtype)),
        "torch.cov": lambda: waited(torch.cov(x.T)),
        "cupy.cov": lambda: waited(cp.cov(same, rowvar=False, dtype=dtype)),
    }
    from_host = {
        "abreast": lambda: ab.cov(on_host, rowvar=False, dtype=dtype),
        "torch.cov": lambda: torch.cov(torch.from_numpy(on_host).cuda().T).cpu().numpy(),
        "cupy.cov": lambda: cp.cov(cp.asarray(on_host), rowvar=False, dtype=dtype).get(),
    }
    size = f"{rows:,} x {columns}"
    return print_row(f"{size}, on the device", dtype, in_place, least) & print_row(
        f"{size}, on the host", dtype, from_host, 3
    )


def with_float32_products(rows: int, columns: int) -> None:
    """A GeForce card's path beside the float64 one, whichever this GPU would choose. It has no target."""
    import torch

    def ours(slowdown: int, path: str) -> Callable[[], Any]:
        def call() -> Any:
            ab._cov.pretended_slowdown = slowdown
            result = ab.cov(x, rowvar=False, dtype="float32")
            ab._cov.pretended_slowdown = None
            return waited(result)

        with ab.profile() as p:
            call()
        if ("cov multiply_in_single" in {task.name for task in p.tasks}) != (path == "float32"):
            raise RuntimeError("The benchmark is void: abreast took another path")
        return call

    x = torch.randn(rows, columns, device="cuda")
    exact = torch.cov(x.T.double())
    outcomes = timed(
        {"single": ours(64, "float32"), "double": ours(2, "float64"), "torch": lambda: waited(torch.cov(x.T))}
    )
    cells = (f"{ms:.2f} | {float((result - exact).abs().max()):.1e}" for ms, result in outcomes.values())
    print(f"| {rows:,} x {columns} | {' | '.join(cells)} |", flush=True)


def with_no_gpu(dtype: str) -> bool:
    x = np.random.default_rng(1).standard_normal((1_000_000, 64), dtype)
    functions = {"abreast": ab.cov, "numpy.cov": np.cov}
    contenders = {name: functools.partial(each, x, rowvar=False, dtype=dtype) for name, each in functions.items()}
    return print_row("1,000,000 x 64, no GPU", dtype, contenders, 1)


if __name__ == "__main__":
    print("| data | type | against | its ms | abreast | least speed | measured | |\n|---|---|---|--:|--:|--:|--:|---|")
    shapes = (16_000_000, 16, 3), (2_000_000, 256, 1.5), (100_000, 4096, 1.5)
    rows = [functools.partial(on_a_gpu, *shape) for shape in shapes] if ab.device_info().is_gpu else [with_no_gpu]
    met = [row(dtype) for row in rows for dtype in ("float64", "float32")]
    if ab.device_info().is_gpu:
        print("\n| data | float32 products, ms | error | float64 products, ms | error | torch.cov, ms | error |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for count, columns, _ in shapes:
            with_float32_products(count, columns)
    sys.exit(0 if all(met) else 1)
