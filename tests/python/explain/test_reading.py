"""Files as people save them, broken files, and choosing a part."""

import gzip
import json
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import programs
import pytest
from simulated import SLOTS, Program, kineto, write_kineto, write_nsight

import abreast as ab

SOLVER = Path(__file__).parents[3] / "examples/traces/stalled_solver.json.gz"
TEXT = gzip.decompress(SOLVER.read_bytes()).decode()
TRACE = json.loads(TEXT)


@pytest.fixture
def explain(tmp_path):
    def explain(content, name="trace.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return ab.explain(tmp_path / name)

    return explain


def shuffled():
    events = random.Random(0).sample(TRACE["traceEvents"], len(TRACE["traceEvents"]))
    return json.dumps(TRACE | {"traceEvents": events}, sort_keys=True)


VARIANTS = {
    "a byte-order mark": lambda: "\ufeff" + TEXT,
    "a mark, zipped": lambda: gzip.compress(TEXT.encode("utf-8-sig")),
    "UTF-16": lambda: TEXT.encode("utf-16"),
    "UTF-16, big-endian": lambda: ("\ufeff" + TEXT).encode("utf-16-be"),
    "CRLF and tabs": lambda: json.dumps(TRACE, indent="\t").replace("\n", "\r\n"),
    "CR": lambda: json.dumps(TRACE, indent=1).replace("\n", "\r"),
    "no spaces": lambda: json.dumps(TRACE, separators=(",", ":")),
    "unsorted": shuffled,
    "events first": lambda: json.dumps(dict(reversed(TRACE.items()))),
    "a trailing comma": lambda: (
        json.dumps({"deviceProperties": TRACE["deviceProperties"]})[:-1]
        + f', "traceEvents": {json.dumps(TRACE["traceEvents"])[:-1]},]}}'
    ),
    "two gzip members": lambda: gzip.compress(TEXT[:9999].encode()) + gzip.compress(TEXT[9999:].encode()),
    "NaN and inf": lambda: TEXT.replace('"queued": 0', '"queued": inf, "other": NaN'),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_changes_nothing(explain, variant):
    assert explain(VARIANTS[variant](), "wrong.sqlite").json() == ab.explain(SOLVER).json()


def with_a_gpu_named(name):
    return json.dumps(TRACE | {"deviceProperties": [TRACE["deviceProperties"][0] | {"name": "NAME"}]}).replace(
        "NAME", name
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", ["", " "])
def test_characters_that_span_two_chunks_are_whole(explain, encoding, shift):
    name = "é✓" + "🚀" * 200_000
    assert explain(f"\ufeff{shift}{with_a_gpu_named(name)}".encode(encoding)).devices[0].name == name


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("é ".encode() + b"caf\xe9", "é caf\ufffd"),
        (b"a\xc0\xafb\xed\xa0\x80c\xf4\x90\x80\x80d\xf0\x9f", "a\ufffdb\ufffdc\ufffdd\ufffd"),
        ("\\u001b[2J\x7f\x9b\u202e\u2066\xa0🚀".encode(), "\ufffd[2J\ufffd\ufffd\ufffd\ufffd\xa0🚀"),
    ],
    ids=["Latin-1", "malformed", "steering"],
)
def test_a_name_loses_only_what_cannot_be_printed(explain, written, read):
    assert explain(with_a_gpu_named("NAME").encode().replace(b"NAME", written)).devices[0].name == read


def test_half_a_surrogate_pair_loses_only_itself(explain):
    assert explain(with_a_gpu_named("a\ud83db\ude80é\ud83d").encode("utf-16", "surrogatepass")).devices[0].name == "abé"


@pytest.mark.parametrize("name", ["same-stream", "starved", "gpu-full"])
def test_a_bare_array_gives_the_same_findings(explain, name):
    path = Path(__file__).parents[2] / f"traces/causes/{name}.json.gz"
    bare = explain(json.dumps(json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]))
    assert bare.findings == ab.explain(path).findings != []


def test_times_since_1970_keep_their_nanoseconds(explain):
    kernel = '{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": "stream 7", "ts": %s, "dur": %s}'
    report = explain(f"[{kernel % ('1712867402348700.001', '1e0')}, {kernel % ('1712867402348701.503', '0.25')}]")
    assert (report.devices[0].span_us, report.devices[0].busy_us) == (1.752, 1.25)


def test_one_bad_event_loses_only_itself(explain):
    events = kineto(programs.same_stream(False, 6, 500))["traceEvents"]
    events[0]["name"], events[1]["name"], events[2]["name"] = "QUOTE", "LATIN", "NEWLINE"
    events[3]["ts"], events[4]["dur"] = 1e15, -5
    events[5]["ts"] = "noon"
    text = json.dumps(events + [{"ph": "i"}] * 20).encode()
    report = explain(text.replace(b"QUOTE", b'a"b"c').replace(b"LATIN", b"caf\xe9").replace(b"NEWLINE", b"a\nb"))
    assert report.devices[0].kernels == 3
    assert {"Events that could not be read were left out: 1.", "Events with impossible times were left out: 2."} <= set(
        report.notes
    )


@pytest.mark.parametrize("form", ["json", "gzip", "sqlite"])
def test_a_cut_off_file_is_explained_as_far_as_it_goes(explain, tmp_path, form):
    program = Program()
    for _ in range(3000):
        program.launch(20, 100)
    trace = kineto(program)
    trace["traceEvents"].sort(key=lambda event: event["ts"])
    whole = json.dumps(trace).encode()
    if form == "gzip":
        whole = gzip.compress(whole)
    if form == "sqlite":
        whole = write_nsight(tmp_path / "whole", program, without=["CUPTI_ACTIVITY_KIND_RUNTIME"]).read_bytes()
    report = explain(whole[: len(whole) * 4 // 5])
    assert 1000 < report.devices[0].kernels < 3000
    assert any("cut off" in note for note in report.notes)


def test_events_that_a_cut_took_from_the_middle_are_no_stall(explain):
    program = Program()
    for _ in range(2000):
        program.launch(20, 6, blocks=SLOTS)
    trace = kineto(program)
    kept = [event for event in trace["traceEvents"] if not 500 < event["args"]["correlation"] < 1200]
    assert explain(json.dumps(trace | {"traceEvents": kept}).encode()).findings[0].cause == "host-bound"
    report = explain(json.dumps(trace | {"traceEvents": kept}).encode()[:-30])
    assert "host-bound" not in [finding.cause for finding in report.findings]
    assert "Launches are missing in places" in report.notes[0]


def test_a_cpu_only_trace_says_how_to_record_the_gpu(explain):
    report = explain(json.dumps([event for event in TRACE["traceEvents"] if event.get("cat") == "cpu_op"]))
    assert (report.devices, report.findings) == ([], [])
    assert "ProfilerActivity.CUDA" in report.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b" \r\n"), "is empty"),
        (b"name,time\nk,1\n", "is not a trace"),
        (b"\x89PNG\r\n\x1a\n\0\0", "is not a trace"),
        (b'{"name": "a package", "version": 3}', "no trace events"),
        (b"[1, 2, {}]", "no trace events"),
        (b'{"traceEvents": [{"ph": "X", "ca', "before its first trace event"),
        (b"PK\3\4", "zip archive"),
        (b"SQLite format 3\0", "damaged"),
        (b"NVIDIA Tegra Profiler Report 2026@4", "nsys export --type sqlite --output"),
        (b"[" * 100_000, "64 levels"),
        (b'[{"name": "' + b"x" * 17_000_000, "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_file_is_refused_with_its_name_and_the_cause(explain, content, message):
    with pytest.raises(ab.TraceError, match=f"(?s)trace.json .*{message}"):
        explain(content)


def test_input_past_a_limit_is_refused_quickly(explain, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(9 << 30)
    bomb = gzip.compress(b"[") + gzip.compress(b" " * 10_000_000) * 800
    start = time.process_time()
    with pytest.raises(ab.TraceError, match="over 8 GiB"):
        ab.explain(tmp_path / "huge")
    with pytest.raises(ab.TraceError, match="200 times its size"):
        explain(bomb)
    assert time.process_time() - start < 3


def test_another_database_is_refused_and_a_view_is_not_run(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other")) as database:
        endless = "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n"
        database.execute(f"CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS {endless}")
    with pytest.raises(ab.TraceError, match="not one of Nsight Systems'"):
        ab.explain(tmp_path / "other")


@pytest.mark.parametrize(
    ("table", "note"),
    [
        ("CUPTI_ACTIVITY_KIND_RUNTIME", "no launch calls"),
        ("TARGET_INFO_GPU", "does not describe the GPU"),
        ("NVTX_EVENTS", "NVTX ranges"),
        ("CUPTI_ACTIVITY_KIND_KERNEL", "no GPU work"),
    ],
)
def test_an_export_without_a_table_says_what_is_missing(tmp_path, table, note):
    path = write_nsight(tmp_path / "a?b#%41.json", programs.host_sync(False, 3, 500), without=[table])
    assert any(note in each for each in ab.explain(path).notes)
    assert list(tmp_path.iterdir()) == [path]


def test_a_zipped_export_reads_like_a_plain_one(explain, tmp_path):
    path = write_nsight(tmp_path / "plain", programs.event_wait(False, 3, 500))
    assert explain(gzip.compress(path.read_bytes())).json() == ab.explain(path).json()


@pytest.mark.parametrize("write", [write_kineto, write_nsight])
def test_processes_with_the_same_correlation_numbers_keep_apart(tmp_path, write):
    first, second = programs.host_sync(False, 3, 500), programs.host_bound(False, 3, 700)
    second.process, second.device = 600, 1
    for each in second.calls:
        each.process = each.thread = 600
    for op in second.ops:
        op.device = 1
    for each in second.calls + second.ops:
        each.start, each.end = each.start + 20_000, each.end + 20_000
    report = ab.explain(write(tmp_path / "both", first, second))
    assert [(each.cause, each.device) for each in report.findings] == [("host-bound", 1), ("host-sync", 0)]


def test_a_folder_of_ranks(tmp_path):
    for rank, make in [(11, programs.host_sync), (2, programs.same_stream), (5, programs.host_sync)]:
        trace = kineto(make(False, 2 + rank // 3, 500)) | {"distributedInfo": {"rank": rank}}
        (tmp_path / f"{9 - rank}.json").write_text(json.dumps(trace))
    (tmp_path / "train.log").write_text("loss 3.1")
    report = ab.explain(tmp_path)
    assert [device.rank for device in report.devices] == [2, 5, 11]
    assert [(each.cause, each.rank) for each in report.findings] == [
        ("host-sync", 11),
        ("host-sync", 5),
        ("same-stream", 2),
    ]
    assert any("Left out" in note and "train.log" in note for note in report.notes)
    assert str(report).count("(host-sync)") == 1
    assert "Also on rank 5, GPU 0" in str(report)


def test_a_rank_with_several_files_keeps_its_number(tmp_path):
    for name, rank in zip("abc", [4, 4, 6], strict=True):
        trace = kineto(programs.host_sync(False, 2, 500)) | {"distributedInfo": {"rank": rank}}
        (tmp_path / name).write_text(json.dumps(trace))
    assert [device.rank for device in ab.explain(tmp_path).devices] == [4, 4, 6]


def test_files_with_no_rank_are_numbered_and_a_folder_with_no_trace_is_refused(tmp_path):
    with pytest.raises(ab.TraceError, match="holds no trace"):
        ab.explain(tmp_path)
    for name in ("run10", "run9"):
        write_nsight(tmp_path / name, programs.host_sync(False, 2, 500))
    assert any("0 is run9, 1 is run10" in note for note in ab.explain(tmp_path).notes)


def test_a_part_is_chosen_by_time_or_by_range(tmp_path):
    program = Program()
    with program.range("step 1"):
        for stream in [20, 21, 22] * 2:
            program.launch(stream, 1000)
            program.synchronize(stream)
    program.work(1000)
    with program.range("step 10"):
        for _ in range(4):
            program.launch(20, 1000)
    path = write_kineto(tmp_path / "trace", program)

    def found(**options):
        report = ab.explain(path, **options)
        return report.devices[0].kernels, [each.cause for each in report.findings]

    assert found(range="step 1") == found(to_ms=6.5) == (6, ["host-sync"])
    assert found(range="10") == found(from_ms=6.5) == (4, ["same-stream"])
    for options, message in [
        ({"range": "other"}, 'include "step 1", "step 10"'),
        ({"from_ms": 50}, "start from 0.008 to"),
        ({"from_ms": 3, "to_ms": 2}, "is empty"),
        ({"from_ms": float("nan")}, "not a time"),
        ({"to_ms": "3"}, "Give numbers"),
    ]:
        with pytest.raises(ab.ArgumentError, match=message):
            ab.explain(path, **options)


def test_progress_rises_to_one_and_can_stop_the_reading():
    seen = []
    ab.explain(SOLVER, progress=seen.append)
    assert seen == sorted(seen)
    assert seen[0] < seen[-1] == 1
    with pytest.raises(ZeroDivisionError):
        ab.explain(SOLVER, progress=lambda part: 1 / 0)
