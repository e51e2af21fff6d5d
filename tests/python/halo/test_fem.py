import functools
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

meshio = pytest.importorskip("meshio")
skfem = pytest.importorskip("skfem")
spatial = pytest.importorskip("scipy.spatial")

ROOT = Path(__file__).parents[3]
SOLVE = ROOT / "examples/fem/solve.py"
PUBLIC = sorted((ROOT.parent / "shared/meshes").glob("*.msh"))


@functools.cache
def by_scikit_fem(path):
    from skfem.models.poisson import laplace, unit_load

    with tempfile.NamedTemporaryFile(suffix=Path(path).suffix) as clean:
        Path(clean.name).write_bytes(Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf"))
        given = meshio.read(clean.name, "gmsh" if str(path).endswith(".msh") else None)
    in_3d = "tetra" in given.cells_dict
    cells = np.unique(np.sort(given.cells_dict["tetra" if in_3d else "triangle"]), axis=0)
    used, cells = np.unique(cells, return_inverse=True)
    points = given.points[used, : 3 if in_3d else 2]
    mesh = (skfem.MeshTet if in_3d else skfem.MeshTri)(points.T.copy(), cells.reshape(-1, 3 + in_3d).T.copy())
    basis = skfem.Basis(mesh, mesh.elem())
    u = skfem.solve(*skfem.condense(laplace.assemble(basis), unit_load.assemble(basis), D=mesh.boundary_nodes()))
    return given.points[used], u


@pytest.fixture
def solve_all(mpirun, tmp_path):
    def run(ranks, meshes):
        result = mpirun(ranks, Path(__file__).with_name("solve_all.py"), tmp_path, *meshes)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout, [tmp_path / f"{number}.vtu" for number in range(len(meshes))]

    return run


def assert_matches(written, mesh):
    (points, expected), found = by_scikit_fem(mesh), meshio.read(written)
    distances, nodes = spatial.KDTree(found.points).query(points)
    assert distances.max() < 1e-12
    assert np.abs(found.point_data["u"][nodes] - expected).max() <= 1e-8 * expected.max(), mesh
    assert not np.delete(found.point_data["u"], nodes).any()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Two pieces far apart, with every other cell clockwise, a repeated cell, unused nodes and no boundary elements."""
    square = skfem.MeshTri().refined(3)
    points = np.pad(square.p.T, ((0, 0), (0, 1))) + np.random.default_rng(1).uniform(0, 0.03, (square.nvertices, 1)) * [
        1,
        1,
        0,
    ]
    cells = square.t.T.copy()
    cells[::2] = cells[::2, ::-1]
    cells = 1 + np.concatenate([cells, cells + len(points), cells[:1]])
    path = tmp_path_factory.mktemp("mesh") / "two pieces é.msh"
    points = np.concatenate([[[9, 9, 9]], points, points + np.array([5, 0, 0]), [[7, 7, 7]]])
    meshio.gmsh.write(path, meshio.Mesh(points, [("triangle", cells)]), "2.2", binary=False)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    return path


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_it_matches_scikit_fem_on_any_number_of_ranks(solve_all, awkward, ranks):
    # The second and third have one unknown, and none.
    output, written = solve_all(ranks, [awkward, "box:2x2", "box:1x1x1", "box:5x6x7"])
    assert_matches(written[0], awkward)
    assert_matches(written[1], written[1])
    assert not meshio.read(written[2]).point_data["u"].any()
    assert_matches(written[3], written[3])
    assert bool(re.search(r"An exchange took \d+ µs, and \d+% of it was hidden", output)) == (ranks > 1)
    assert "iterations" in output


def test_it_matches_scikit_fem_through_nccl(gpu, mpirun, nccl, tmp_path):
    result = mpirun(3, SOLVE, "box:5x6x7", "--out", tmp_path / "u.vtu", **nccl)
    assert "transport nccl" in result.stdout, result.stderr
    assert_matches(tmp_path / "u.vtu", tmp_path / "u.vtu")


@pytest.mark.skipif(not PUBLIC, reason="The public meshes are not beside this checkout.")
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_it_matches_scikit_fem_on_public_meshes(solve_all, ranks):
    for written, mesh in zip(solve_all(ranks, PUBLIC)[1], PUBLIC, strict=True):
        assert_matches(written, mesh)


WAYS_TO_SAVE = {
    "plain": {},
    "all": {"Mesh.SaveAll": 1},
    "parametric": {"Mesh.SaveParametric": 1},
    "binary": {"Mesh.SaveAll": 1, "Mesh.SaveParametric": 1, "Mesh.Binary": 1},
    "partitioned": {},
    "ghosts": {"Mesh.PartitionCreateGhostCells": 1},
    "split": {"Mesh.PartitionSplitMeshFiles": 1, "Mesh.PartitionCreateGhostCells": 1},
}


def save_a_plate(path, way):
    gmsh = pytest.importorskip("gmsh")
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        for option, value in {"General.Terminal": 0, "Mesh.MeshSizeMax": 0.2, **WAYS_TO_SAVE[way]}.items():
            gmsh.option.setNumber(option, value)
        plate = gmsh.model.occ.addRectangle(0, 0, 0, 2, 1)
        gmsh.model.occ.synchronize()
        gmsh.model.addPhysicalGroup(2, [plate])
        gmsh.model.mesh.generate(2)
        if way in ("partitioned", "ghosts", "split"):
            gmsh.model.mesh.partition(3)
        gmsh.write(str(path))
    finally:
        gmsh.finalize()
    return path


def test_each_way_that_gmsh_saves_a_mesh_gives_one_answer(solve_all, tmp_path):
    meshes = [save_a_plate(tmp_path / f"{way}.msh", way) for way in WAYS_TO_SAVE if way != "split"]
    (tmp_path / "plain.msh.opt").write_text("Mesh.ScalingFactor = 2; this is no script")
    for written in solve_all(2, meshes)[1]:
        assert_matches(written, meshes[0])


def test_one_partitions_file_is_not_taken_for_the_mesh(mpirun, tmp_path):
    save_a_plate(tmp_path / "split.msh", "split")
    assert "only some of its mesh's partitions" in mpirun(1, SOLVE, tmp_path / "split_1.msh").stderr


def test_the_error_falls_with_the_square_of_the_mesh_size(solve_all):
    def error(path):
        mesh = meshio.read(path)
        x, y, k = mesh.points[:, :1], mesh.points[:, 1:2], np.pi * np.arange(1, 400, 2)
        series = 4 / k**3 * np.sin(k * x) * np.cosh(k * (y - 0.5)) / np.cosh(k / 2)
        return np.abs(mesh.point_data["u"] - (x * (1 - x) / 2)[:, 0] + series.sum(axis=1)).max()

    errors = np.array([error(path) for path in solve_all(2, ["box:8x8", "box:16x16", "box:32x32"])[1]])
    assert errors[:-1] / errors[1:] == pytest.approx([4, 4], abs=0.15)


def test_an_unreadable_mesh_ends_every_rank_with_the_cause(mpirun, awkward, tmp_path):
    (tmp_path / "cut.msh").write_bytes(awkward.read_bytes()[:2000])
    result = mpirun(3, SOLVE, tmp_path / "cut.msh", "--out", tmp_path / "u.vtu")
    assert (result.returncode, (tmp_path / "u.vtu").exists()) == (2, False)
    assert "cut.msh is not a whole Gmsh mesh" in result.stderr


def test_bad_meshes_are_named(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SOLVE.parent)
    import mesh
    import parts

    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 1.0]])
    meshio.gmsh.write(tmp_path / "quad.msh", meshio.Mesh(square, [("quad", [[0, 1, 2, 3]])]), "2.2")
    (tmp_path / "empty.msh").touch()
    (tmp_path / "script.msh").write_text("Point(1) = {0, 0, 0};\n")
    for name, message in (
        ("quad.msh", "has Quadrilateral 4 cells"),
        ("empty.msh", "not a whole"),
        ("script.msh", "not a whole"),
        ("missing.msh", "cannot be opened"),
    ):
        with pytest.raises(mesh.MeshError, match=message):
            mesh.load(str(tmp_path / name))
    for name, message in ("box:0x3", "not a box"), ("box:9999x9999x9999", "too large"):
        with pytest.raises(mesh.MeshError, match=message):
            mesh.load(name)
    with pytest.raises(mesh.MeshError, match="closed surface"):
        parts.split(mesh.Mesh(square, np.array([[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]])), 1)
    flat = mesh.box([2, 2])
    flat.points[4] = flat.points[1]
    with pytest.raises(mesh.MeshError, match="no area"):
        parts.assemble(parts.split(flat, 1)[0])
