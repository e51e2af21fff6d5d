"""An iteration of examples/fem's solver beside one of CuPy's cg, on one GPU. Exits with 1 if a target is missed."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cupy as cp
import cupyx.scipy.sparse.linalg
import numpy as np
from mpi4py import MPI

import abreast as ab

sys.path.insert(0, str(Path(__file__).parents[2] / "examples/fem"))
import cg
import mesh
import parts

ITERATIONS = 200
TIMED_RUNS = 5


def microseconds(prepare: Callable[[], Callable[[], object]]) -> float:
    times = []
    for _ in range(1 + TIMED_RUNS):
        run = prepare()
        ab.wait()
        start = time.perf_counter()
        run()
        cp.cuda.runtime.deviceSynchronize()
        times.append(1e6 * (time.perf_counter() - start) / ITERATIONS)
    return statistics.median(times[1:])


def print_row(divisions: int, least: float) -> bool:
    (part,) = parts.split(mesh.box([divisions, divisions]), 1)
    matrix, load = parts.assemble(part)
    halo, answers = ab.Halo(MPI.COMM_SELF, {}, {}), {}

    def ours() -> Callable[[], object]:
        solver = answers["ours"] = cg.Solver(halo, matrix, load, part.interior)
        return lambda: solver.solve(0, ITERATIONS, lambda *_: None)

    # The diagonal is constant here, so CuPy is spared the preconditioner and still takes the same steps.
    on_gpu, right_side = cupyx.scipy.sparse.csr_matrix(matrix), cp.asarray(load)

    def theirs() -> None:
        answers["theirs"] = cupyx.scipy.sparse.linalg.cg(on_gpu, right_side, rtol=0, maxiter=ITERATIONS)[0]

    our_us, their_us = microseconds(ours), microseconds(lambda: theirs)
    if str(answers["ours"].stretch).count("graph of") != 1:
        raise RuntimeError("The benchmark is void: the iterations were not one graph")
    if not np.allclose(answers["ours"].u, answers["theirs"].get(), rtol=1e-6, atol=0):
        raise RuntimeError("The benchmark is void: the answers differ")
    with ab.profile() as profile:
        answers["ours"].iteration.run(times=20)
    rows_us = statistics.median(task.end_us - task.start_us for task in profile.tasks if task.name == "interior rows")
    met = their_us / our_us >= least
    figures = f"{their_us:.1f} | {our_us:.1f} | {rows_us:.1f} | {least}x | {their_us / our_us:.2f}x"
    print(f"| {len(load):,} | {figures} | {'met' if met else 'MISSED'} |", flush=True)
    return met


if __name__ == "__main__":
    print("| unknowns | CuPy's cg, us | abreast | its interior rows | least speed | measured | |")
    print("|--:|--:|--:|--:|--:|--:|---|")
    sys.exit(0 if print_row(225, 3) & print_row(2237, 1.8) else 1)
