import contextlib
import json
import os
import pty
import re
import subprocess
import sys
import time
from pathlib import Path

import programs
import pytest
from simulated import write_kineto

import abreast as ab

ROOT = Path(__file__).parents[3]
SOLVER = "examples/traces/stalled_solver.json.gz"
COMMAND = [sys.executable, "-m", "abreast"]


def run(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, cwd=ROOT, timeout=60)


def on_a_terminal(*arguments, feed=(), **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    streams = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*COMMAND, *arguments], cwd=ROOT, env=environment, **streams) as process:
        os.close(theirs)
        for part in feed:
            process.stdin.write(part)
            process.stdin.flush()
            time.sleep(0.6)
        process.stdin.close()
        seen = b""
        with contextlib.suppress(OSError):
            while part := os.read(ours, 65536):
                seen += part
    os.close(ours)
    return seen.decode()


def test_the_readme_shows_its_real_output():
    result = run("explain", SOLVER)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"{ab.explain(ROOT / SOLVER)}\n"
    assert result.stdout.split("\n\n2.")[0] in (ROOT / "README.md").read_text()
    assert max(map(len, result.stdout.splitlines())) <= 100


def test_json_has_its_fields_and_the_page_is_written_beside_it(tmp_path):
    report = json.loads(run("explain", SOLVER, "--json", "--html", tmp_path / "page.html", "--to", "15").stdout)
    assert list(report) == ["schema", "verdict", "devices", "findings", "one_off_costs", "notes"]
    assert (report["schema"], report["devices"][0]["rank"], report["devices"][0]["kernels"]) == (1, None, 19)
    finding = report["findings"][0]
    assert {"cause", "device", "rank", "speedup", "assumes_independence", "location", "summary", "fix"} < finding.keys()
    assert list(finding["evidence"][0]) == ["name", "start_us", "duration_us"]
    assert (tmp_path / "page.html").read_text().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "explain"),
        (["explain"], "TRACE is required"),
        (["explain", "missing.json"], "missing.json cannot be opened: No such file"),
        (["explain", "README.md"], "README.md is not a trace"),
        (["explain", SOLVER, "--from", "soon"], "--from"),
        (["explain", SOLVER, "--range", "nothing"], "no range named"),
        (["explain", SOLVER, "--html", "missing/page.html"], "cannot be written"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = run(*arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_the_page_never_overwrites_a_trace(tmp_path):
    path = write_kineto(tmp_path / "rank0.json", programs.host_sync(False, 2, 500))
    before = path.read_bytes()
    assert run("explain", "--html", path, SOLVER).returncode == 2
    assert path.read_bytes() == before


def test_colour_is_only_for_a_terminal():
    assert "\x1b[1m1. The host" in on_a_terminal("explain", SOLVER)
    assert "\x1b" not in on_a_terminal("explain", SOLVER, NO_COLOR="1") + run("explain", SOLVER).stdout


def test_a_long_read_shows_progress():
    parts = [b"[" + b" " * 600_000, b" " * 600_000, b'{"ph": "M"}]']
    assert re.search(
        r"Reading the trace: +\d+%.*\r +\r.*no GPU work", on_a_terminal("explain", "/dev/stdin", feed=parts)
    )


def test_names_cannot_steer_a_terminal(tmp_path):
    program = programs.same_stream(False, 3, 500)
    for op in program.ops:
        op.name = "é\x1b[2J\x9b\r\n\u202e{}"
    path = write_kineto(tmp_path / "trace", program)
    assert re.search("é\ufffd\\[2J\ufffd+{}", run("explain", path).stdout)


@pytest.mark.parametrize(
    ("name", "shown"), [("m::relax[abi:v1][abi:cw5](Array<double, 1>)", "relax"), ("x[3]", "x[3]")]
)
def test_names_lose_only_their_mangling(tmp_path, name, shown):
    program = programs.same_stream(False, 3, 500)
    for op in program.ops:
        op.name = name
    assert f"mostly {shown}, each" in ab.explain(write_kineto(tmp_path / "trace", program)).findings[0].summary


def test_explaining_starts_no_device(run_script):
    assert run_script(f"ab.explain({str(ROOT / SOLVER)!r})", ABREAST_DEVICE="cuda:99").returncode == 0


def test_the_manual_has_every_cause():
    causes = {path.stem.replace("_", "-") for path in (ROOT / "src/explain/causes").iterdir()}
    assert len(causes) == 15
    assert set(re.findall(r"^### `(.*)`", (ROOT / "docs/causes.md").read_text(), re.MULTILINE)) == causes
