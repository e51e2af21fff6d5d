"""Under mpirun: random grids against NumPy's padding, and a stencil against one array's."""

import sys
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

import abreast as ab

comm = MPI.COMM_WORLD


def check_a_random_grid(random):
    axes = random.integers(1, 4)
    shape, ghosts = random.integers(4, 8, axes), random.integers(0, 6 if axes < 3 else 3, axes)
    periodic, corners = random.integers(0, 2, axes) == 1, random.integers(0, 2) == 1
    halo = ab.Halo.grid(comm, shape, ghosts=ghosts, periodic=periodic, corners=corners)

    # The number of the cell that each of this rank's stands for, or -1.
    cells = np.arange(shape.prod()).reshape(shape)
    for axis in range(axes):
        widths = [(layers, layers) if each == axis else (0, 0) for each, layers in enumerate(ghosts)]
        cells = np.pad(cells, widths, "wrap") if periodic[axis] else np.pad(cells, widths, constant_values=-1)
    cells = cells[tuple(slice(at.start, at.stop + 2 * layers) for at, layers in zip(halo.place, ghosts, strict=True))]
    places = np.indices(halo.shape, sparse=True)
    ghostly = sum((at < own.start) | (at >= own.stop) for at, own in zip(places, halo.owned, strict=True))
    cells = np.where((ghostly > 1) & ~corners, -1, cells)

    start = np.where(ghostly == 0, cells, -1)
    forms = [lambda x: x.astype(np.int8), lambda x: np.stack([x, 2 * x, 3 * x], -1).astype("f4"), lambda x: x + 0j]
    forms = forms[random.integers(3) :]
    fields = [ab.array(form(start)) for form in forms]
    halo.update(*fields).wait()
    for form, field in zip(forms, fields, strict=True):
        np.testing.assert_array_equal(field.numpy(), form(cells))

    ones = ab.array(np.ones(halo.shape))
    halo.accumulate(ones)
    copies = comm.allreduce(np.bincount(cells[cells >= 0], minlength=shape.prod())).reshape(shape)
    np.testing.assert_array_equal(ones.numpy()[halo.owned], copies[halo.place])

    covered = np.zeros(halo.shape, int)
    for box in halo.interior, *halo.edges:
        covered[box] += 1
    np.testing.assert_array_equal(covered, ghostly == 0)


def check_a_stencil():
    whole = np.random.default_rng(1).integers(0, 100, (12, 10), np.int32)
    halo = ab.Halo.grid(comm, whole.shape, periodic=True)
    start = np.zeros(halo.shape, np.int32)
    start[halo.owned] = whole[halo.place]
    u, v = ab.param(ab.array(start)), ab.param(ab.array(start))
    stencil = ab.kernel(Path(__file__).with_name("stencils.cu"), "nine_points")

    def sweep(box, source, name):
        rows, columns = box
        bounds = rows.start, rows.stop, columns.start, columns.stop
        stencil[1, 32](ab.part(v, box), source, halo.shape[1], *bounds, name=name)

    with ab.record() as step:
        halo.update(u)
        sweep(halo.interior, ab.part(u, halo.owned), "interior")
        for edge in halo.edges:
            sweep(edge, u, "edge")
    (line,) = (each for each in str(step).splitlines() if "interior" in each)
    assert "waits on" not in line and " step 1:" in line, step  # noqa: PT018

    for _ in range(5):
        step.run()
        u.value, v.value = v.value, u.value
        whole = (whole + sum((n + 1) * np.roll(whole, (1 - n // 3, 1 - n % 3), (0, 1)) for n in range(9))) % 1009
    np.testing.assert_array_equal(u.value.numpy()[halo.owned], whole[halo.place])


def check_bad_grids():
    for shape, options, message in [
        ((2, 2, 2, 2), {}, "4 axes"),
        ((8, 0), {}, "axis 1 has 0 cells"),
        (8.0, {}, "shape is 8.0"),
        (8, {"ghosts": -1}, "-1 layers"),
        (8, {"ghosts": 2**39, "periodic": True}, "fewer layers"),
        ((8, 8), {"periodic": [True] * 3}, "periodic has 3 values"),
        ((8, 8), {"ranks": (comm.size, 2)}, f"whose product is {comm.size}"),
        *([(1, {}, "cannot be cut"), (8 + comm.rank, {}, "different grids")] if comm.size > 1 else []),
    ]:
        with pytest.raises(ab.ArgumentError, match=message):
            ab.Halo.grid(comm, shape, **options)
    with pytest.raises(ab.ArgumentError, match=r"shape is \(6, 4\), but .* is \(4, 6\)"):
        ab.Halo.grid(MPI.COMM_SELF, (2, 4)).update(ab.zeros((6, 4)))


def check_the_cuts():
    assert ab.Halo.grid(comm, (10, 1000)).ranks == (1, comm.size)
    cartesian = comm.Create_cart(MPI.Compute_dims(comm.size, 2))
    halo = ab.Halo.grid(cartesian, (10, 1000), ranks=cartesian.dims)
    assert (list(halo.ranks), list(halo.coordinates)) == (cartesian.dims, cartesian.coords)


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        check_a_random_grid(np.random.default_rng([comm.size, seed]))
    check_a_stencil()
    check_bad_grids()
    check_the_cuts()
