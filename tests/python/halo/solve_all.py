"""Runs the example's main on several meshes in one job. Usage: solve_all.py FOLDER MESH..."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "examples/fem"))
import solve

folder, *meshes = sys.argv[1:]
for number, mesh in enumerate(meshes):
    sys.argv[1:] = [mesh, "--out", f"{folder}/{number}.vtu"]
    assert solve.main(solve.read_arguments()) == 0
