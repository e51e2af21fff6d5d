"""The command's flags and statuses, and the environment's variables."""

import gzip
import json
import os
import re
import subprocess
import sys

import pytest
from command_surface import abreast, describe_command
from releases import RELEASES, in_each_release, label

import abreast as ab

TRACE = RELEASES[0] / "examples/traces/stalled_solver.json.gz"


@pytest.mark.parametrize("frozen", in_each_release("command.json"), ids=label)
def test_each_subcommand_keeps_its_flags(frozen):
    today = describe_command()
    for subcommand, flags in json.loads(frozen.read_text()).items():
        assert flags.items() <= today.get(subcommand, {}).items(), subcommand


def test_the_version():
    assert abreast("--version").stdout == f"abreast {ab.__version__}\n"


def test_explain_prints_a_report_and_writes_a_page(tmp_path):
    result = abreast("explain", TRACE, "--html", tmp_path / "page.html")
    assert (result.returncode, "(host-sync)" in result.stdout) == (0, True)
    assert "<html" in (tmp_path / "page.html").read_text()


def kernels_in(trace, *flags):
    return json.loads(abreast("explain", trace, "--json", *flags).stdout)["devices"][0]["kernels"]


def test_explain_looks_at_a_time():
    assert [kernels_in(TRACE, "--from", 20), kernels_in(TRACE, "--to", 20)] == [4, 28]


def test_explain_looks_at_a_range(tmp_path):
    trace = json.loads(gzip.decompress((RELEASES[0] / "stored/1.program.json.gz").read_bytes()))
    launch = next(event for event in trace["traceEvents"] if "Launch" in event["name"])
    around = {"ph": "X", "cat": "user_annotation", "name": "first", "ts": launch["ts"], "dur": launch["dur"]}
    trace["traceEvents"].append(around | {"pid": launch["pid"], "tid": launch["tid"]})
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    assert 0 < kernels_in(tmp_path / "trace.json", "--range", "first") < kernels_in(tmp_path / "trace.json")


@pytest.mark.parametrize("arguments", [(), ("explain",), ("explain", "missing.json"), ("profile",), ("--nonsense",)])
def test_bad_input_gives_2(arguments):
    assert abreast(*arguments).returncode == 2


@pytest.mark.parametrize("flags", [("-o", "{}", "--"), ("--output", "{}")])
def test_profile_leaves_the_program_its_output_and_status(flags, tmp_path):
    flags = [flag.format(tmp_path / "trace.json.gz") for flag in flags]
    result = abreast("profile", *flags, "sh", "-c", "echo $0; exit 3", "--json")
    assert (result.returncode, result.stdout) == (3, "--json\n")


def test_doctor_gives_1_for_a_problem_and_else_0():
    result = abreast("doctor")
    assert result.returncode == bool(re.search("^!", result.stdout, re.MULTILINE))
    assert "CUPTI" in result.stdout


def launch_eight(**environment):
    script = """if True:
        import abreast as ab
        one, arrays = ab.kernel("__global__ void one(double* d) { *d = 1; }"), [ab.zeros(1) for _ in range(8)]
        with ab.concurrent():
            for each in arrays:
                one[1, 1](each)
        print(sum(each.numpy()[0] for each in arrays), ab.device_info().id, ab.counters().batched_launches)
    """
    environment = os.environ | {"ABREAST_DEVICE": "cpu"} | environment
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True)


def test_the_variables_keep_their_meanings(tmp_path):
    batched = launch_eight(ABREAST_BATCH="always", ABREAST_PRINT_SCHEDULE="1", ABREAST_CACHE_DIR=str(tmp_path))
    assert (batched.stdout, "one" in batched.stderr, any(tmp_path.iterdir())) == ("8.0 cpu 8\n", True, True)
    assert launch_eight(ABREAST_BATCH="never").stdout == "8.0 cpu 0\n"
    assert launch_eight(ABREAST_SERIAL="1").stdout == "8.0 cpu 0\n"
