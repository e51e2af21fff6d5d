"""Shares a mesh's unknowns among the ranks, and assembles one rank's rows."""

import math
from dataclasses import dataclass

import numpy as np
import pymetis
from mesh import Mesh, MeshError, unknown_nodes
from scipy import sparse


@dataclass
class Part:
    """Its nodes come in this order: interior ones, those beside a ghost, ghosts, and the mesh's boundary."""

    mesh: Mesh  # every cell that touches one of its unknowns
    nodes: np.ndarray  # the whole mesh's numbers for the first three kinds
    interior: int
    owned: int
    send: dict[int, np.ndarray]
    receive: dict[int, np.ndarray]


def split(mesh: Mesh, ranks: int) -> list[Part]:
    unknowns, count = unknown_nodes(mesh), len(mesh.points)
    starts = np.arange(0, mesh.cells.size + 1, mesh.cells.shape[1])
    in_cell = sparse.csr_array((np.ones(mesh.cells.size, bool), mesh.cells.ravel(), starts), (len(mesh.cells), count))
    beside = sparse.csr_array(in_cell.T @ in_cell)

    owner = np.full(count, -1)
    if 1 < ranks < len(unknowns):
        graph = sparse.triu(beside[unknowns][:, unknowns], 1)
        graph = sparse.csr_array(graph + graph.T)
        owner[unknowns] = pymetis.part_graph(ranks, pymetis.CSRAdjacency(graph.indptr, graph.indices))[1]
    else:
        owner[unknowns] = np.arange(len(unknowns)) % ranks

    parts = []
    for rank in range(ranks):
        own = owner == rank
        near = beside @ own
        ghost = near & ~own & (owner >= 0)
        edge = own & (beside @ ghost)
        peers = np.unique(owner[ghost]).tolist()
        # With each neighbour's ghosts together, a message is copied straight into place.
        kinds = own & ~edge, edge, *(ghost & (owner == peer) for peer in peers), near & (owner < 0)
        nodes = np.concatenate([np.flatnonzero(kind) for kind in kinds])
        local = np.empty(count, np.int64)
        local[nodes] = np.arange(len(nodes))
        # Both sides list the nodes that they share in the whole mesh's order.
        send = {peer: local[edge & (beside @ (owner == peer))] for peer in peers}
        receive = {peer: local[ghost & (owner == peer)] for peer in peers}
        cells = Mesh(mesh.points[nodes], local[mesh.cells[in_cell @ own]])
        sizes = [int(kind.sum()) for kind in (own & ~edge, own, own | ghost)]
        parts.append(Part(cells, nodes[: sizes[2]], sizes[0], sizes[1], send, receive))
    return parts


def assemble(part: Part) -> tuple[sparse.csr_array, np.ndarray]:
    """The owned rows of -Δu = 1. Only products of edges are used, so a cell's orientation does not matter."""
    points, cells = part.mesh
    corners = cells.shape[1]
    edges = points[cells[:, 1:]] - points[cells[:, :1]]
    products = edges @ edges.transpose(0, 2, 1)
    squares = np.linalg.det(products)
    if not (squares > 0).all():
        place = points[cells[np.argmin(squares), 0]].tolist()
        raise MeshError(f"The cell at {place} has no area or volume. Mesh that region again.")
    sizes = np.sqrt(squares) / math.factorial(corners - 1)
    slopes = np.vstack([-np.ones(corners - 1), np.eye(corners - 1)])
    stiffness = sizes[:, None, None] * (slopes @ np.linalg.inv(products) @ slopes.T)

    places = np.repeat(cells, corners, axis=1).ravel(), np.tile(cells, corners).ravel()
    matrix = sparse.csr_array((stiffness.ravel(), places), (len(points), len(points)))
    load = np.bincount(cells.ravel(), np.repeat(sizes / corners, corners), len(points))
    return matrix[: part.owned, : len(part.nodes)], load[: part.owned].astype(float)
