"""`abreast profile`, on programs that use a pretended CUPTI."""

import contextlib
import gzip
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from recordings import BUILD, COMMAND, HERE, PRETENDED, SOLVER, events, needs_the_build, profile, python, recorded

import abreast as ab

pytestmark = [needs_the_build, pytest.mark.usefixtures("in_a_folder")]


@contextlib.contextmanager
def running(*program):
    arguments = [COMMAND, "profile", "-o", "trace.json", *program]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def marked(word):
    lines = (HERE.parents[1] / "recorder/pretend_solver.cpp").read_text().splitlines()
    return f"pretend_solver.cpp:{next(number for number, line in enumerate(lines, 1) if line.endswith(word))}"


@pytest.mark.parametrize("command", [[COMMAND], [sys.executable, "-m", "abreast"]])
def test_a_cpp_program_gets_its_cause_line_and_range(command):
    result = profile("--", SOLVER, command=command)
    assert (result.returncode, result.stdout, os.listdir()) == (0, "", ["abreast-1.json.gz"])
    report = ab.explain("abreast-1.json.gz")
    assert str(report) in result.stderr
    assert (report.devices[0].name, report.devices[0].kernels) == ("Pretend GPU", 24)
    first = report.findings[0]
    assert (first.cause, first.location) == ("host-sync", f'{marked("the cause")} in solver::step, range "step"')
    assert first.speedup > 2


def test_a_kernels_stub_is_not_its_site_and_ranges_may_begin_before_cuda():
    recorded(SOLVER)
    assert {each["args"]["site"] for each in events(name="cuLaunchKernel")} == {
        f"{marked('the launch')} in solver::step"
    }
    assert {each["name"] for each in events("kernel")} == {"solver::relax(int)"}
    assert [each["name"] for each in events("user_annotation")] == ["whole ✓"] + 24 * ["step"]


@pytest.mark.parametrize(("option", "place"), [("--strip-debug", "solver::step in my solver, "), ("--strip-all", "")])
def test_a_stripped_program_gets_what_is_left(option, place):
    subprocess.run(["strip", option, "-o", "my solver", SOLVER], check=True)
    assert recorded("./my solver")[1].findings[0].location == f'{place}range "step"'


def split_off_debug_file(path):
    Path(path).parent.mkdir(exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", SOLVER, path], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={path}", SOLVER, "solver"], check=True)


@pytest.mark.parametrize("path", ["solver.debug", ".debug/solver.debug"])
def test_a_separate_debug_file_is_read_unless_it_is_another_builds(path):
    split_off_debug_file(path)
    assert recorded("./solver")[1].findings[0].location == f'{marked("the cause")} in solver::step, range "step"'
    subprocess.run(["objcopy", "--remove-section=.comment", path], check=True)
    assert recorded("./solver")[1].findings[0].location == 'range "step"'


def test_no_debuginfod_server_is_asked(monkeypatch, tmp_path):
    split_off_debug_file("elsewhere/solver.debug")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        monkeypatch.setenv("no_proxy", "*")
        assert recorded("./solver")[1].findings[0].location == 'range "step"'
        assert select.select([server], [], [], 0)[0] == []


INLINED = """#include "pretend.hpp"
#define INLINE [[gnu::always_inline]] inline
namespace thrust { INLINE void wait() { pretend_synchronize(1); } }
namespace solver {
INLINE void inlined() { thrust::wait(); }
[[gnu::noinline]] static void local() { inlined(); thrust::wait(); asm volatile(""); }
}
int main() {
  pretend_init(), pretend_stream(1, false, 0), pretend_launch(1, "work", 4, 100);
  solver::local();
  []() __attribute__((noinline)) { thrust::wait(); asm volatile(""); }();
}"""


@pytest.mark.parametrize("flags", ["g++ -O0", "g++ -O2", "g++ -O2 -gdwarf-4 -no-pie", "g++ -O2 -flto", "clang++ -O2"])
def test_an_inlined_call_has_the_line_of_the_users_innermost_function(flags):
    if shutil.which(flags.split()[0]) is None:
        pytest.skip("That compiler is not installed.")
    Path("inlined.cpp").write_text(INLINED)
    cupti = PRETENDED / "cupti"
    paths = [f"-I{HERE.parents[1]}/recorder", f"-L{cupti}", f"-Wl,-rpath,{cupti}"]
    subprocess.run([*flags.split(), "-g", "inlined.cpp", *paths, "-lcupti"], check=True)
    recorded("./a.out")
    inlined, local, in_lambda = (each["args"]["site"] for each in events(name="cuStreamSynchronize"))
    assert (inlined, local) == ("inlined.cpp:5 in solver::inlined", "inlined.cpp:6 in solver::local")
    assert in_lambda.split()[0] == "inlined.cpp:11"


@pytest.mark.parametrize(
    ("name", "folder"), [("solver.py", "site-packages"), ("résumé ✓.py", "target"), ("é.py", "lib"), ("🚀.py", "lib")]
)
def test_a_python_program_gets_its_own_line_not_its_librarys(name, folder):
    Path(folder, "cupy").mkdir(parents=True)
    Path(folder, "cupy_cuda13x-14.2.0.dist-info").mkdir()
    Path(folder, "cupy/__init__.py").write_text("from pretend import gpu\ndef wait(s): gpu.pretend_synchronize(s)")
    script = f"""
        sys.path.insert(0, "{folder}"); import cupy
        def step(stream):
            gpu.pretend_launch(stream, b"work", 4, 2000)
            cupy.wait(stream)
        start()
        for number in range(24): step(1 + number % 4)
    """
    first = recorded(*python(script, name))[1].findings[0]
    assert (first.cause, first.location) == ("host-sync", f"{name}:5 in step")


def test_flags_priorities_and_event_links_are_kept():
    script = """
        gpu.pretend_init(); gpu.pretend_stream(1, True, 0); gpu.pretend_stream(2, False, -3)
        for number in range(12):
            ours, other = 1 + number % 2, 2 - number % 2
            gpu.pretend_record(5, other); gpu.pretend_wait(ours, 5)
            gpu.pretend_launch(ours, b"work", 4, 5000)
        gpu.pretend_synchronize(2)
        gpu.pretend_upload(0, 1, True); gpu.pretend_synchronize(0)
    """
    assert recorded(*python(script))[1].findings[0].cause == "event-wait"
    streams = {
        each["args"]["stream"]: (each["args"]["detail"], each["args"]["priority"])
        for each in events(name="thread_name")
    }
    assert streams == {7: ("legacy default", 0), 8: ("blocking", 0), 9: ("non-blocking", -3)}
    links = [
        (each["args"]["waiting stream"], each["args"]["wait_on_stream"]) for each in events(name="cuStreamWaitEvent")
    ]
    assert links == 6 * [(8, 9), (9, 8)]
    assert events("gpu_memcpy")[0]["args"]["detail"] == "HtoD Pinned"


def test_a_load_outside_a_launch_is_its_own_processs():
    script = """
        loads = os.fork() == 0
        os.environ["CUDA_VISIBLE_DEVICES"] = str(int(loads)); start()
        for number in range(24):
            gpu.pretend_launch(1 + number % 4, b"work", 4, 100 if loads else 9000)
            gpu.pretend_load(4000) if loads else gpu.pretend_upload(1 + number % 4, 60, False)
        launch(1), loads or os.wait()
    """
    recorded(*python(script))
    findings = ab.explain("trace.json", from_ms=0).findings
    assert [each.location for each in findings if each.cause == "lazy-load"] == ["solver.py:6"]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("gpu.pretend_launch(1, b'work', 1, 10**9)", "Wait for the GPU first"),
        ("os.execvp('true', ['true'])", "was killed"),
    ],
)
def test_work_that_is_lost_is_spoken_of(ending, message):
    assert message in " ".join(profile(*python(f"start(); launch(3); {ending}")).stderr.split())


def test_a_spinning_poll_is_a_few_events():
    script = """
        start(); gpu.pretend_launch(1, b"work", 4, 50_000); polls = 0
        while not gpu.pretend_query(1): polls += 1
        print(polls)
    """
    result, _ = recorded(*python(script))
    assert 0 < len(events(name="cuStreamQuery")) < int(result.stdout) / 20


def test_only_cudas_own_variables_are_kept(monkeypatch):
    monkeypatch.setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    monkeypatch.setenv("CUDA_API_TOKEN", "hunter2")
    recorded(SOLVER)
    assert "CUDA_DEVICE_MAX_CONNECTIONS=32" in [each["args"]["detail"] for each in events(name="setting")]
    assert not re.search(f"hunter2|PATH|{re.escape(str(BUILD))}", Path("trace.json").read_text())


def test_input_output_arguments_and_status_pass_through():
    program = python("start(); launch(3); print(input(), sys.argv[1:]); print('own', file=sys.stderr); sys.exit(7)")
    result = profile(*program, "-o", "--", "--help", "", "[a,b]", input="typed\n")
    assert (result.returncode, result.stdout) == (7, "typed ['-o', '--', '--help', '', '[a,b]']\n")
    assert result.stderr.startswith("own\n")


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(5)", 5),
        ("os.abort()", -signal.SIGABRT),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("import ctypes; ctypes.string_at(0)", -signal.SIGSEGV),
        ("os.kill(os.getpid(), 15); time.sleep(9)", -signal.SIGTERM),
    ],
)
def test_a_sudden_end_loses_nothing(ending, status):
    result, report = recorded(*python(f"import resource; resource.setrlimit(4, (0, 0)); start(); launch(10); {ending}"))
    assert (result.returncode, report.devices[0].kernels) == (status, 10)
    assert not any("killed" in note for note in report.notes)


def test_a_kill_loses_only_the_last_moments():
    result, report = recorded(*python("start()\nfor _ in range(500): launch(1, 1000)\nos.kill(os.getpid(), 9)"))
    assert result.returncode == -signal.SIGKILL
    assert 100 < report.devices[0].kernels <= 500
    assert "was killed" in report.notes[0] + report.notes[-1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_reaches_the_programs_own_handler(number):
    script = f"""
        import signal; signal.signal({int(number)}, lambda *_: (launch(2), sys.exit(9)))
        start(); launch(3); print(os.getpid(), flush=True)
        while True: time.sleep(0.01)  # Python puts off a signal that comes just before a sleep
    """
    with running(*python(script)) as process:
        process.send_signal(number)
        assert process.wait(20) == 9
    assert ab.explain("trace.json").devices[0].kernels == 5


def test_ctrl_c_arrives_once():
    script = """
        import signal; seen = []; signal.signal(2, lambda *_: seen.append(1))
        start(); launch(3); print("ready", flush=True)
        while not seen: time.sleep(0.01)
        time.sleep(0.2); sys.exit(10 + len(seen))
    """
    ours, theirs = pty.openpty()
    arguments = ["setsid", "--ctty", "--wait", COMMAND, "profile", *python(script)]
    with subprocess.Popen(arguments, stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        os.write(ours, b"\x03")
        assert process.wait(20) == 11
    os.close(ours), os.close(theirs)


def test_what_a_killed_recorder_leaves_is_explained():
    with running(
        *python("start(); launch(500); time.sleep(0.4); print(os.getpid(), flush=True); time.sleep(30)")
    ) as process:
        process.kill()
        began = time.monotonic()
        process.stdout.read()
        assert time.monotonic() - began < 20, "The program outlived it."
    (parts,) = Path().glob("trace.json.parts-*")
    assert ab.explain(parts).devices[0].kernels > 100


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_and_ranks_are_recorded(method):
    script = f"""
        import multiprocessing
        def work(rank):
            os.environ.update(OMPI_COMM_WORLD_RANK=str(rank), CUDA_VISIBLE_DEVICES=str(rank)); start(); launch(5 + rank)
        if __name__ == "__main__":
            children = [multiprocessing.get_context("{method}").Process(target=work, args=[rank]) for rank in range(3)]
            [child.start() for child in children], [child.join() for child in children]
    """
    assert [(each.rank, each.kernels) for each in recorded(*python(script))[1].devices] == [(0, 5), (1, 6), (2, 7)]


def test_one_for_each_rank_makes_a_folder_of_ranks():
    Path("ranks").mkdir()
    for rank in "10":
        profile("-o", "ranks/run.json.gz", SOLVER, env=os.environ | {"PMI_RANK": rank, "PMI_SIZE": "2"})
    assert sorted(os.listdir("ranks")) == ["run.rank0.json.gz", "run.rank1.json.gz"]
    report = ab.explain("ranks")
    assert [each.rank for each in report.devices] == [0, 1]
    assert not any("numbered" in note for note in report.notes)


def test_a_profiler_that_the_program_starts_later_is_told_of():
    report = recorded(*python("start(); launch(2); gpu.pretend_other_profiler(); launch(3)"))[1]
    assert report.devices[0].kernels == 5
    assert "started a profiler of its own" in " ".join(report.notes)


def test_memory_does_not_grow_with_the_run():
    short, long = (int(profile("-o", "trace.json", SOLVER, str(count)).stdout) for count in (60_000, 240_000))
    # Kept in memory, the longer run's further records would take 30 MB, and CUPTI's 46 more.
    assert long - short < 15_000
    assert ab.explain("trace.json").devices[0].kernels == 240_024


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("pass", "No process started CUDA"),
        ("start()", "launched no kernel"),
        ("gpu.pretend_other_profiler(); start(); launch(3)", "CUPTI serves one profiler at a time"),
        ("start(); gpu.pretend_lost_buffers(); launch(3)", "such as torch.profiler"),
    ],
)
def test_with_nothing_recorded_it_says_why(script, message):
    result = profile(*python(script + "; sys.exit(4)"))
    assert (result.returncode, os.listdir()) == (4, ["solver.py"])
    assert "No GPU work was recorded" in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "environment", "status", "message"),
    [
        ([], {}, 2, "needs a program"),
        (["-o", "--", "touch", "ran"], {}, 2, "--output"),
        (["--", "no-such-program"], {}, 127, "no-such-program cannot be run: No such file"),
        (["--", "notes.txt"], {}, 127, "put ./ before it"),
        (["--", "./notes.txt"], {}, 126, "Permission denied"),
        (["--", "solver.py"], {}, 127, "Put python before it"),
        (["-o", "notes.txt", "touch", "ran"], {}, 2, "not written over"),
        (["-o", ".", "touch", "ran"], {}, 2, "is a folder"),
        (["-o", "missing/trace.json", "touch", "ran"], {}, 2, "cannot be written"),
        (["touch", "ran"], {"ABREAST_CUDA_ROOT": "missing"}, 2, 'pip install ".[cuda]"'),
        (["touch", "ran"], {"PRETEND_DRIVER_VERSION": "12040"}, 2, 'pip install ".[cuda12]"'),
        (["touch", "ran"], {"CUDA_INJECTION64_PATH": "other.so"}, 2, "another profiler"),
    ],
)
def test_what_cannot_work_is_refused_before_the_program_runs(arguments, environment, status, message):
    Path("notes.txt").write_text("mine")
    result = profile(*arguments, env=os.environ | environment)
    assert (result.returncode, os.listdir(), Path("notes.txt").read_text()) == (status, ["notes.txt"], "mine")
    assert message in result.stderr


@pytest.mark.parametrize("version", [18, 21, 22, 28, 130501], ids=["12.1", "12.3", "12.4", "12.9", "13.5"])
def test_contexts_are_read_as_the_loaded_cupti_writes_them(version, monkeypatch):
    monkeypatch.setenv("PRETEND_CUPTI_VERSION", str(version))
    monkeypatch.setenv("PRETEND_DRIVER_VERSION", "12040" if version < 130000 else "13000")
    for major in 12, 13:
        Path(f"libcupti.so.{major}").symlink_to(PRETENDED / "cupti/libcupti.so.13")
    monkeypatch.setenv("ABREAST_CUDA_ROOT", os.getcwd())
    script = "start(); launch(1); gpu.pretend_launch(0, b'on_default', 4, 100); gpu.pretend_synchronize(0)"
    if version >= 22:
        script += "; gpu.pretend_green_context(); launch(1)"
    recorded(*python(script))
    assert [each["args"]["context"] for each in events("kernel")] == [1] * (3 if version >= 22 else 2)


def test_with_no_driver_the_program_still_runs(monkeypatch):
    Path("libcuda.so.1").write_text("not a library")
    monkeypatch.setenv("LD_LIBRARY_PATH", os.getcwd())
    result = profile("echo", "ran")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert re.search("No NVIDIA driver.*ab.profile", result.stderr)


def test_an_earlier_trace_is_kept_unless_it_is_named():
    profile(SOLVER), profile(SOLVER)
    assert sorted(os.listdir()) == ["abreast-1.json.gz", "abreast-2.json.gz"]
    profile("-o", "abreast-1.json.gz", *python("start(); launch(3)"))
    assert ab.explain("abreast-1.json.gz").devices[0].kernels == 3


def test_a_trace_that_cannot_be_written_is_kept_in_parts():
    result = profile("-o", "trace.json", *python("start(); launch(3); os.mkdir('trace.json')"))
    assert ab.explain(re.search("is kept in (.*), which", result.stderr)[1]).devices[0].kernels == 3


def test_a_later_format_is_refused():
    recorded(SOLVER)
    text = Path("trace.json").read_text()
    assert text.startswith('{"abreastFormat":1,')
    Path("later.json.gz").write_bytes(gzip.compress(text.replace(":1,", ":2,", 1).encode()))
    with pytest.raises(ab.TraceError, match="has format 2.*Install a later one"):
        ab.explain("later.json.gz")


def test_the_installed_command_finds_its_recorder():
    subprocess.run([shutil.which("cmake"), "--install", BUILD, "--prefix", "prefix"], check=True, capture_output=True)
    assert "(host-sync)" in profile(SOLVER, command=["prefix/bin/abreast"]).stderr
