import os
import time

import numpy as np
import pytest

import abreast as ab


def test_tasks_and_report_follow_the_block(k, tmp_path):
    data = [ab.zeros(4, np.float32) for _ in range(3)]
    add = k.add
    ab.wait()
    with ab.profile() as p:
        with pytest.raises(ab.StateError, match="after its with block"):
            _ = p.tasks
        with ab.concurrent():
            for number, each in enumerate(data):
                add[1, 4](each, 1, name=f"part {number}")
        ab.host_task(lambda: time.sleep(0.002), reads=data, name="check")
    assert [(task.name, task.batch) for task in p.tasks] == [
        ("part 0", 0),
        ("part 1", 0),
        ("part 2", 0),
        ("check", None),
    ]
    assert p.tasks[0].end_us <= p.tasks[3].start_us + 5 <= p.tasks[3].end_us - 1900
    assert repr(p.tasks[3]).endswith("on the host")
    assert "batch of 3: part 0, part 1, part 2" in " ".join(p.report.notes)
    assert "part 2" in p._repr_html_()
    p.save(tmp_path / "trace.json.gz")
    assert ab.explain(tmp_path / "trace.json.gz").json() == p.report.json()


def test_a_finding_names_the_python_line():
    spin = ab.kernel("__global__ void spin(float* x, int n) { while (n--) *(volatile float*)x += 1; }")
    data = [ab.zeros(1, np.float32) for _ in range(8)]
    ab.wait()
    with ab.profile() as p:
        for each in data:
            spin[1, 1](each, 20_000 if ab.device_info().is_gpu else 3_000_000)
            each.numpy()
    line = test_a_finding_names_the_python_line.__code__.co_firstlineno + 7
    (finding,) = (each for each in p.report.findings if each.cause == "host-sync")
    assert finding.location == f"test_profile.py:{line} in test_a_finding_names_the_python_line"


def test_an_exception_ends_the_recording_and_keeps_it(k):
    def fail():
        with ab.profile() as profiles[0]:
            ab.zeros(4)
            raise KeyError

    profiles = [None]
    with pytest.raises(KeyError):
        fail()
    assert [task.name for task in profiles[0].tasks] == ["zero"]
    with ab.profile(), pytest.raises(ab.StateError, match="profiled already"), ab.profile():
        pass


def test_it_leaves_no_file_and_survives_a_fork_and_an_exit(run_script, tmp_path):
    script = """
        import os, sys
        with ab.profile() as p:
            ab.zeros(4).numpy()
            if os.fork() == 0:
                sys.exit()
            os.wait()
        print(len(p.tasks))
        with ab.profile():
            ab.zeros(4)
            sys.exit(3)
    """
    result = run_script(script, TMPDIR=str(tmp_path))
    assert (result.returncode, result.stdout, os.listdir(tmp_path)) == (3, "2\n", [])
