"""Other people's traces, which are not part of the project. ABREAST_PUBLIC_TRACES names their folder."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import pytest

import abreast as ab

FOLDER = Path(os.environ.get("ABREAST_PUBLIC_TRACES", Path(__file__).parents[4] / "shared/traces/public"))
if not (FOLDER / "expected.json").exists():
    pytest.skip("The public traces are not here.", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_its_figures_are_exact_and_its_replay_holds(name):
    for options in ({}, {"from_ms": 0}):
        report = ab.explain(FOLDER / name, **options)
        for device, expected in zip(report.devices, EXPECTED[name], strict=True):
            assert {key: asdict(device)[key] for key in expected} == expected
        # This note is given where the replay with nothing removed is 3% off.
        assert not any("contradict" in note for note in report.notes)
        assert all(finding.speedup >= 1 for finding in report.findings)
        # No fix can make the GPU's busy time shorter on one stream.
        for finding in report.findings if name.startswith(("kineto", "tracelens")) else ():
            assert finding.speedup <= 1.01 * report.devices[0].span_us / report.devices[0].busy_us


@pytest.mark.parametrize(
    ("name", "cause", "place"),
    [
        ("nsys_t4_power_iteration.sqlite", "host-bound", 'range "IO *"'),
        ("nsys_2gpu_nccl.sqlite", "host-sync", "aten::to"),
        ("kineto_v100_resnet50_2021.json.gz", "launch-bound", "resnet50_profiler_api.py:49"),
        ("tracelens_h100_qwen.json.gz", "gpu-full", "modeling_qwen2.py"),
        ("hta_amd_mi250.json.gz", "lazy-load", "AccumulateGrad"),
    ],
)
def test_a_finding_has_its_place(name, cause, place):
    assert any(each.cause == cause and place in each.location for each in ab.explain(FOLDER / name).findings)
