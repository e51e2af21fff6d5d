"""A file of each version of abreast's own format. They are never written again."""

import re
from pathlib import Path

import abreast as ab

ROOT = Path(__file__).parents[3]
FORMATS = ROOT / "tests/traces/formats"


def test_every_version_has_its_files():
    latest = int(re.search(r"format_version = (\d+)", (ROOT / "src/trace/writer.hpp").read_text())[1])
    assert {int(path.name.split(".")[0]) for path in FORMATS.glob("*.gz")} == set(range(1, latest + 1))


def test_version_1_of_a_program():
    report = ab.explain(FORMATS / "1.program.json.gz")
    assert [(each.name, each.kernels, each.copies) for each in report.devices] == [("Pretend GPU", 12, 1)]
    assert [(each.cause, each.location) for each in report.findings] == [("event-wait", "program.py:8")]


def test_version_1_from_a_gpu():
    report = ab.explain(FORMATS / "1.h100.json.gz")
    assert [(each.name, each.kernels) for each in report.devices] == [("NVIDIA H100 80GB HBM3", 41)]
    assert (report.findings[0].cause, report.findings[0].location) == ("event-wait", "event_wait.py:16 in run")


def test_version_1_of_tasks():
    report = ab.explain(FORMATS / "1.tasks.json.gz")
    assert [(each.name, each.kernels, each.copies) for each in report.devices] == [("CPU", 9, 8)]
    assert (report.findings[0].cause, report.findings[0].location) == ("host-sync", "tasks.py:11")
    assert re.search("14 of the 17 operations depend.*batch of 2: start", " ".join(report.notes))


def test_a_spool_reads_wherever_it_is_cut(tmp_path):
    whole, kernels = (FORMATS / "spool").read_bytes(), []
    for size in [*range(16, len(whole), 7), len(whole)]:
        (tmp_path / "spool").write_bytes(whole[:size])
        kernels.append(sum(each.kernels for each in ab.explain(tmp_path / "spool").devices))
    assert kernels == sorted(kernels)
    assert set(kernels) == set(range(13))
