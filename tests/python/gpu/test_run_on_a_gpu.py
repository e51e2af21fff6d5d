"""Other libraries' programs give the same bits under `abreast run`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("unchanged_programs.py")


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("cp", "cupy_expressions"),
        ("cp", "cupy_libraries"),
        ("cp", "cupy_streams_and_events"),
        ("pycuda", "pycuda_streams"),
        ("cuda", "numba_loop"),
        ("torch", "torch_training"),
        ("torch", "torch_with_its_own_graph"),
    ],
)
def test_a_program_gives_the_same_digest_and_its_launches_are_held(request, tmp_path, library, name):
    request.getfixturevalue(library)
    program = [sys.executable, PROGRAMS, name]
    report = tmp_path / "report.json"
    alone = subprocess.check_output(program)
    behind = subprocess.check_output([sys.executable, "-m", "abreast", "run", "--json", report, "--", *program])
    assert behind.split()[0] == alone.split()[0]
    assert json.loads(report.read_text())["held"] > 0
