"""Solves -Δu = 1, with u = 0 on the boundary, by linear finite elements: mpirun -n 4 python solve.py MESH"""

import argparse
import sys
import time
import traceback
from pathlib import Path

import cg
import mesh as meshes
import numpy as np
import parts
from mpi4py import MPI

import abreast as ab

comm = MPI.COMM_WORLD


def say(text: str) -> None:
    if comm.rank == 0:
        print(text, flush=True)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mesh", metavar="MESH", help="a Gmsh file, or a unit box such as box:64x64 or box:16x16x16")
    parser.add_argument("--out", type=Path, help="a .vtu file to write, with the point field u")
    parser.add_argument("--tolerance", type=float, default=1e-12, help="of the residual, relative to the first")
    parser.add_argument("--iterations", type=int, default=100_000, help="the most to make")
    return parser.parse_args()


def report_set_up(seconds: float) -> None:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak, now = (comm.allreduce(int(status[name].split()[0]) >> 10, MPI.MAX) for name in ("VmHWM", "VmRSS"))
    say(f"Set-up took {seconds:.1f} s. A rank has used at most {peak:,} MiB of the host's memory, and keeps {now:,}.")


def report_hiding(solver: cg.Solver) -> None:
    total, hidden = comm.allreduce(np.array(solver.time_exchanges())) / comm.size
    if np.isnan(total):
        say("The exchange was not timed, since CUPTI is missing or another profiler has it.")
    elif total:
        say(f"An exchange took {total:.0f} µs, and {hidden / total:.0%} of it was hidden behind the interior rows.")
        places = comm.allgather((MPI.Get_processor_name(), ab.device_info().id))
        if ab.device_info().is_gpu and len(set(places)) < comm.size:
            say("Ranks that share a GPU take turns on it. To hide the exchange, give each its own.")
    else:
        say("No ranks share nodes, so there was no exchange to hide.")


def main(arguments: argparse.Namespace) -> int:
    out = arguments.out
    if comm.rank == 0 and out and not (out.suffix == ".vtu" and out.parent.is_dir()):
        raise OSError(f"{out} cannot be written. Give --out a .vtu file, in a folder that exists.")
    start = time.perf_counter()
    part = comm.scatter(parts.split(meshes.load(arguments.mesh), comm.size) if comm.rank == 0 else None)
    halo = ab.Halo(comm, part.send, part.receive)
    solver = cg.Solver(halo, *parts.assemble(part), part.interior)
    nodes = part.nodes[: part.owned]
    del part
    ab.wait()
    say(f"{comm.allreduce(len(nodes)):,} unknowns; ranks: {comm.size}; device: {ab.device_info().name}")
    say(f"Messages go by the transport {halo.transport}. {halo.why_not_faster}".strip())
    report_set_up(time.perf_counter() - start)

    start = shown = time.perf_counter()

    def progress(iterations: int, residual: float) -> None:
        nonlocal shown
        if time.perf_counter() > shown + 0.5 or residual <= arguments.tolerance:
            shown = time.perf_counter()
            say(f"{iterations:7} iterations, {shown - start:6.2f} s: residual {residual:.1e}")

    if not solver.solve(arguments.tolerance, arguments.iterations, progress):
        say("It did not converge. Allow more --iterations, or check the mesh for badly shaped cells.")
        return 1
    own = solver.u
    report_hiding(solver)
    say(f"The largest u is {comm.allreduce(own.max(initial=0), MPI.MAX):.9g}.")
    if out and (pieces := comm.gather((nodes, own))):
        mesh = meshes.load(arguments.mesh)  # again, so that no rank holds all of it while solving
        u = np.zeros(len(mesh.points))
        for theirs, values in pieces:
            u[theirs] = values
        meshes.write(out, mesh, u)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(read_arguments()))
    except Exception as error:  # the other ranks would wait for this one
        is_expected = isinstance(error, meshes.MeshError | ab.Error | OSError)
        print(f"solve.py: {error}" if is_expected else traceback.format_exc(), file=sys.stderr, flush=True)
        sys.exit(2) if comm.size == 1 else comm.Abort(2)
