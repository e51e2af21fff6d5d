"""Meshes of linear triangles or tetrahedra."""

import codecs
import contextlib
import itertools
import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import meshio
import numpy as np


class MeshError(Exception):
    pass


class Mesh(NamedTuple):
    points: np.ndarray  # three coordinates for each node
    cells: np.ndarray  # three or four nodes for each


def box(divisions: list[int]) -> Mesh:
    """The unit square or cube. Each path along a small cube's edges, from corner to corner, is one cell."""
    axes = np.meshgrid(*(np.linspace(0, 1, count + 1) for count in divisions), indexing="ij")
    points = np.zeros((axes[0].size, 3))
    points[:, : len(axes)] = np.column_stack([axis.ravel() for axis in axes])
    nodes = np.arange(len(points)).reshape(axes[0].shape)
    corners = nodes[(slice(-1),) * len(axes)].reshape(-1, 1)
    paths = itertools.permutations(stride // nodes.itemsize for stride in nodes.strides)
    return Mesh(points, np.concatenate([corners + np.cumsum([0, *path]) for path in paths]))


@contextlib.contextmanager
def opened_in_gmsh(path: str) -> Iterator[Any]:
    """Gmsh runs any other file as a script, and also a .opt file beside a mesh, so it is given neither."""
    try:
        content = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError as error:
        raise MeshError(f"{path} cannot be opened: {error.strerror}. Give a Gmsh file, or box:64x64.") from error
    if not content.startswith((b"$MeshFormat", b"$Comments")) or b"$EndElements" not in content:
        raise MeshError(f"{path} is not a whole Gmsh mesh, from $MeshFormat to $EndElements. Export it again.")
    try:
        import gmsh  # only here, since boxes need neither it nor the graphics libraries that it links
    except (ImportError, OSError) as error:
        raise MeshError(f"Gmsh's package cannot be loaded: {error}. docs/halo.md says how to install it.") from error

    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mesh.msh").write_bytes(content)
            del content
            try:
                gmsh.merge(f"{folder}/mesh.msh")
            except Exception as error:  # all of Gmsh's errors are plain ones
                reason = str(error).replace(f"{folder}/mesh.msh", path)
                raise MeshError(f"{path} is not a whole Gmsh mesh ({reason}). Export it again.") from error
        yield gmsh.model
    finally:
        gmsh.finalize()


def read_gmsh(path: str) -> Mesh:
    with opened_in_gmsh(path) as model:
        described = [model.mesh.getElementProperties(kind) for kind in model.mesh.getElementTypes()]
        dimension = max((each[1] for each in described), default=0)
        kinds = {each[0] for each in described if each[1] == dimension}
        if kinds not in ({"Triangle 3"}, {"Tetrahedron 4"}):
            names = ", ".join(sorted(kinds)) or "no"
            raise MeshError(f"{path} has {names} cells. Give linear triangles or tetrahedra.")
        filled = [entity for entity in model.getEntities(dimension) if len(model.mesh.getElementTypes(*entity))]
        owned = [model.getPartitions(*entity) for entity in filled if "Ghost" not in model.getType(*entity)]
        if len({int(each) for parts in owned for each in parts}) < model.getNumberOfPartitions():
            raise MeshError(f"{path} has only some of its mesh's partitions. Export them all in one file.")
        tags, coordinates, _ = model.mesh.getNodes(returnParametricCoord=False)
        corners = model.mesh.getElementsByType(model.mesh.getElementTypes(dimension)[0])[1]
    tags, first = np.unique(tags, return_index=True)
    cells = np.searchsorted(tags, corners).reshape(-1, dimension + 1)
    # Version 2.2 repeats a cell for each physical group that it is in.
    distinct = np.sort(np.unique(np.sort(cells), axis=0, return_index=True)[1])
    return Mesh(coordinates.reshape(-1, 3)[first], cells[distinct])


def load(name: str) -> Mesh:
    if not name.startswith("box:"):
        return read_gmsh(name)
    if not re.fullmatch(r"box:[1-9]\d*(x[1-9]\d*){1,2}", name):
        raise MeshError(f"{name} is not a box. Give two or three divisions, as in box:64x64 or box:16x16x16.")
    divisions = [int(count) for count in name[4:].split("x")]
    if math.prod(divisions) > 10**8:
        raise MeshError(f"{name} is too large for one rank to make. Give at most 100 million divisions in all.")
    return box(divisions)


def unknown_nodes(mesh: Mesh) -> np.ndarray:
    """The nodes of cells, less those on the boundary: the faces that only one cell has."""
    cells = np.sort(mesh.cells)
    faces = np.concatenate([np.delete(cells, corner, axis=1) for corner in range(cells.shape[1])])
    faces = faces[np.lexsort(faces.T)]
    differs = np.concatenate([[True], (faces[1:] != faces[:-1]).any(axis=1), [True]])
    boundary = faces[differs[:-1] & differs[1:]]
    if not boundary.size:
        raise MeshError("The mesh is a closed surface, with no boundary where u could be 0. Mesh its volume.")
    return np.setdiff1d(cells, boundary)


def write(path: str, mesh: Mesh, u: np.ndarray) -> None:
    kind = "triangle" if mesh.cells.shape[1] == 3 else "tetra"
    meshio.write(path, meshio.Mesh(mesh.points, [(kind, mesh.cells)], point_data={"u": u}), "vtu")
