"""Records programs that use the pretended CUPTI."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import abreast as ab

HERE = Path(__file__).parent
BUILD = Path(ab._core.__file__).parents[2]
PRETENDED = BUILD / "tests/recorder"
SOLVER = PRETENDED / "pretend_solver"
COMMAND = BUILD / "bin/abreast"

needs_the_build = pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="It needs the test programs.")


def python(script, name="solver.py"):
    """Its own lines are numbered from 2."""
    Path(name).write_text("import os, sys, time; from pretend import *" + textwrap.dedent("\n" + script.lstrip("\n")))
    return [sys.executable, name]


def profile(*arguments, command=(COMMAND,), **options):
    return subprocess.run([*command, "profile", *arguments], capture_output=True, text=True, timeout=60, **options)


def recorded(*program):
    result = profile("-o", "trace.json", "--", *program)
    assert Path("trace.json").exists(), result.stderr
    return result, ab.explain("trace.json")


def events(category=None, name=None):
    everything = json.loads(Path("trace.json").read_text())["traceEvents"]
    return [each for each in everything if category in (None, each["cat"]) and name in (None, each["name"])]
