"""What concerns the whole process: import, Ctrl-C, exit and fork."""

import pytest

GATE = """
wait = ab.kernel("__global__ void wait(int* d, const volatile int* go) { while (!*go) __nanosleep(1000); *d = 1; }")
data, gate = ab.zeros(2_000_000, np.int32), ab.pinned(1, np.int32)
is_open = gate.numpy()
is_open[0] = 0
"""


def test_importing_starts_nothing(run_script):
    result = run_script(
        """
        import os, sys
        assert "libcuda" not in open("/proc/self/maps").read()
        assert not {"cupy", "torch", "numba", "pycuda", "asyncio"} & set(sys.modules)
        if os.fork() == 0:
            os._exit(int(ab.array([7]).numpy()[0]))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        """
    )
    assert result.stdout == "7\n", result.stderr


@pytest.mark.parametrize("holder", ["wait[1, 1](data, gate)", "ab.host_task(lambda: go.wait(), writes=data)"])
def test_ctrl_c_ends_a_wait_and_the_work_goes_on(run_script, holder):
    result = run_script(
        GATE
        + f"""
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
go = threading.Event()
task = {holder}
waits = [task.wait, task.result, ab.wait, data.numpy, data[:1].numpy, lambda: ab.wait(data),
         lambda: ab.copy(data, np.full(data.size, 9, np.int32))]
if "host" in {holder!r}:
    waits.append(lambda: ab.task(lambda stream: print("called"), reads=data))
for blocked in waits:
    try:
        threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
        blocked()
    except KeyboardInterrupt:
        continue
    print("not interrupted")
is_open[0] = 1
go.set()
print(data.numpy()[1], task.done)
"""
    )
    assert (result.stdout, result.returncode) == ("0 True\n", 0), result.stderr


def test_exit_finishes_the_work_in_flight_and_prints_an_unraised_error(run_script):
    result = run_script(
        GATE
        + """
import threading, time
wait[1, 1](data, gate)
threading.Timer(0.05, is_open.fill, [1]).start()
ab.host_task(lambda: time.sleep(0.05) or print(data.numpy()[0]), reads=data)
ab.host_task(lambda: {}["key"], name="lookup")
"""
    )
    assert (result.stdout, result.returncode) == ("1\n", 0), result.stderr
    assert "no wait raised this error: lookup failed" in result.stderr
    assert "KeyError: 'key'" in result.stderr


def test_exit_does_not_wait_for_daemon_threads(run_script):
    result = run_script(
        """
        import threading, time
        add = ab.kernel("__global__ void add(int* d) { d[0] += 1; }")
        def forever():
            data = ab.zeros(1, np.int32)
            while True:
                add[1, 1](data)
                ab.host_task(lambda: time.sleep(0.001), reads=data)
                ab.task(lambda stream: time.sleep(0.001), writes=data)
                data.numpy()
        for _ in range(4):
            threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.1)
        """
    )
    assert result.returncode == 0, result.stderr


def test_use_after_a_fork_is_an_error_and_the_child_exits_cleanly(run_script):
    result = run_script(
        """
        import os, sys, threading
        data, queue, go = ab.zeros(4), ab.queue(), threading.Event()
        task = ab.host_task(go.wait, writes=data, queue=queue)
        if os.fork() == 0:
            for call in (data.numpy, task.wait, ab.wait, ab.queue, lambda: ab.zeros(1),
                         lambda: ab.Runtime("cpu").empty(1), lambda: ab.kernel(""), lambda: ab.host_task(print)):
                try:
                    call()
                except ab.StateError as error:
                    print("spawn" in str(error), end=" ")
            del data, queue
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        go.set()
        """
    )
    assert result.stdout == "True " * 8 + "3\n", result.stderr


def test_serial_mode_runs_host_tasks_from_several_threads(run_script):
    result = run_script(
        """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            print(sum(pool.map(lambda n: ab.host_task(lambda: sum(range(10_000)) * 0 + n).result(), range(20))))
        """,
        ABREAST_SERIAL="1",
    )
    assert result.stdout == "190\n", result.stderr


@pytest.mark.parametrize(
    "wait",
    ["task.wait()", "ab.wait()", "data.numpy()", "ab.host_task(int, reads=data).wait()", "while not task.done: pass"],
)
def test_a_kernels_output_is_there_when_its_wait_returns(run_script, wait):
    result = run_script(
        f"""
        import ctypes, os
        data = ab.zeros(1, np.int32)
        task = ab.kernel('__global__ void say(int*) {{ printf("hello "); }}')[1, 1](data)
        {wait}
        ctypes.CDLL(None).fflush(None)
        os.write(1, b"after")
        os._exit(0)
        """
    )
    assert result.stdout == "hello after", result.stderr


def test_a_fault_reaches_every_awaiting_coroutine(run_script):
    result = run_script(
        """
        import asyncio, time
        trap, data = ab.kernel("__global__ void trap(int*) { __trap(); }"), ab.zeros(1, np.int32)
        async def main():
            ab.host_task(lambda: time.sleep(0.1), writes=data)
            tasks = [trap[1, 1](data), ab.host_task(int, reads=data)]
            errors = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 20)
            print(*(type(error).__name__ for error in errors))
        asyncio.run(main())
        """
    )
    assert result.stdout == "DeviceFault DeviceFault\n", result.stderr
