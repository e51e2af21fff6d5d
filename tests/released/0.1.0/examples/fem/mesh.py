"""Meshes of linear triangles or tetrahedra."""

import itertools
import math
import re
from pathlib import Path
from typing import NamedTuple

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


def read_gmsh(path: str) -> Mesh:
    try:
        mesh = meshio.gmsh.read(Path(path))
    except OSError as error:
        raise MeshError(f"{path} cannot be opened: {error.strerror}. Give a Gmsh file, or box:64x64.") from error
    except Exception as error:  # meshio raises whatever its parser meets
        raise MeshError(
            f"{path} is not a whole Gmsh mesh ({error!r}). Export it again, as version 2.2 or 4.1."
        ) from error
    dimension = max((block.dim for block in mesh.cells), default=0)
    kinds = {block.type for block in mesh.cells if block.dim == dimension}
    if kinds not in ({"triangle"}, {"tetra"}):
        raise MeshError(f"{path} has {', '.join(sorted(kinds)) or 'no'} cells. Give linear triangles or tetrahedra.")
    cells = np.concatenate([block.data for block in mesh.cells if block.dim == dimension]).astype(np.int64)
    if cells.min() < 0:
        raise MeshError(f"{path} has a cell whose node is missing. Export it again.")
    # Version 2.2 repeats a cell for each physical group that it is in.
    return Mesh(mesh.points, cells[np.sort(np.unique(np.sort(cells), axis=0, return_index=True)[1])])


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
