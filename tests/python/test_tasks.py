import asyncio
import gc
import threading
import time
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import abreast as ab


def zeros():
    return ab.zeros(4, np.float32)


def test_a_host_task_runs_between_kernels(k):
    data, staging = zeros(), ab.pinned(4, np.float32)
    k.add[1, 4](data, 2)

    def square():
        ab.copy(staging, data)
        staging.numpy()[:] **= 2
        data[:2] = staging.numpy()[:2]
        return threading.get_ident()

    task = ab.host_task(square, writes=[data, staging])
    k.add[1, 4](data, 1)
    assert data.numpy().tolist() == [5, 5, 3, 3]
    assert task.done
    assert isinstance(task, ab.Task)
    assert task.result() != threading.get_ident()


def test_any_other_wait_in_a_task_is_an_error():
    with pytest.raises(ab.StateError, match='inside the task "numpy"'):
        ab.host_task(zeros().numpy).result()


@pytest.mark.parametrize("on_caller", [False, True])
def test_a_queue_keeps_its_order(on_caller):
    queue, seen = ab.queue(on_caller=on_caller), []
    for number in range(20):
        ab.host_task(lambda number=number: seen.append((number, threading.get_ident())), queue=queue)
    ab.wait()
    assert [number for number, _ in seen] == list(range(20))
    assert {thread == threading.get_ident() for _, thread in seen} == {on_caller}


def test_a_callback_runs_on_this_thread_with_a_stream():
    stream, thread = ab.task(lambda stream: (stream, threading.get_ident())).result()
    assert isinstance(stream, ab.Stream)
    assert stream.__cuda_stream__() == (0, int(stream))
    assert bool(int(stream)) == ab.device_info().is_gpu
    assert thread == threading.get_ident()


class DiskFull(OSError):
    pass


def save_checkpoint(*_):
    raise DiskFull("no room")


@pytest.mark.parametrize("submit", [ab.task, ab.host_task])
def test_an_exception_keeps_its_type_and_traceback_and_is_raised_once(k, submit):
    data, other = zeros(), zeros()
    task = submit(save_checkpoint, writes=[data], name="checkpoint")
    skipped = ab.host_task(lambda: 1, reads=[data])
    k.add[1, 4](data, 1)
    k.add[1, 4](other, 1)
    assert other.numpy()[0] == 1
    with pytest.raises(DiskFull, match="no room") as raised:
        data.numpy()
    assert traceback.extract_tb(raised.tb)[-1].name == "save_checkpoint"
    assert raised.value.__notes__ == ['in the abreast task "checkpoint"']
    ab.wait()
    assert data.numpy()[0] == 0
    with pytest.raises(DiskFull):
        task.result()
    with pytest.raises(ab.TaskError, match="checkpoint failed"):
        skipped.result()


def test_ctrl_c_in_a_callback_is_raised_at_once():
    def interrupted(stream):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ab.task(interrupted)
    with ab.record() as plan:
        ab.task(interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            plan.run()


@pytest.mark.parametrize("submit", [ab.task, ab.host_task])
def test_a_finished_task_does_not_keep_its_closure(submit):
    held = zeros()
    watch = weakref.ref(held)
    task = submit(lambda *_, held=held: held.size)
    del held
    assert (task.result(), watch()) == (4, None)


def test_a_queues_thread_keeps_its_locals_until_the_queue_goes():
    queue, local = ab.queue(), threading.local()
    ab.host_task(lambda: setattr(local, "connection", zeros()), queue=queue)
    closed = threading.Event()
    ab.host_task(lambda: weakref.finalize(local.connection, closed.set), queue=queue).result()
    assert not closed.is_set()
    del queue
    ab.wait()
    assert closed.wait(10)


def test_a_failed_task_is_collected_with_the_frame_that_holds_it():
    def fail():
        held = zeros()
        task = ab.host_task(save_checkpoint)
        with pytest.raises(DiskFull):
            task.result()
        return weakref.ref(held)

    watch = fail()
    ab.wait()
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize(
    "blocked",
    [
        lambda k, data, foreign: data.numpy(),
        lambda k, data, foreign: ab.wait(),
        lambda k, data, foreign: ab.task(lambda stream: 0, reads=data),
        lambda k, data, foreign: k.add[1, 4](foreign, 1),
        lambda k, data, foreign: data.__dlpack__(),
    ],
)
def test_a_call_that_blocks_releases_the_gil(k, foreign, blocked):
    data = zeros()
    theirs = foreign(data)
    task = ab.host_task(lambda: sum(range(300_000)), writes=data)
    blocked(k, data, theirs)
    assert task.done


def test_threads_need_no_set_up_and_have_their_own_scopes(k, ran):
    add, shared = k.add, zeros()

    def work(number):
        own = ab.array(np.full(4, number, np.float32))
        with ab.concurrent():
            for _ in range(50):
                add[1, 4](own, 1)
                add[1, 4](shared, 1)
        on_host = own.numpy()
        add[1, 4](on_host, 1)
        return on_host[0]

    with ab.concurrent(), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [51 + number for number in range(16)]
    assert shared.numpy()[0] == 800


def test_awaiting_lets_the_loop_run(k):
    async def main():
        data, go = zeros(), threading.Event()
        slow = ab.host_task(lambda: go.wait() and "slow", writes=data)
        launch = k.add[1, 4](data, 1)
        assert await ab.host_task(lambda: "quick") == "quick"
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(launch, 0.01)
        asyncio.get_running_loop().call_later(0.01, go.set)
        assert await asyncio.gather(slow, launch) == ["slow", None]
        assert await ab.host_task(lambda: 3, queue=ab.queue(on_caller=True)) == 3
        with pytest.raises(DiskFull):
            await ab.host_task(save_checkpoint)

    asyncio.run(main())


def test_a_scope_belongs_to_its_coroutine(k, ran):
    add, data = k.add, [zeros() for _ in range(3)]
    ab.wait()

    async def outlives_the_scope(ended):
        with ab.concurrent():
            add[1, 4](data[2], 1)
            await ended.wait()
            add[1, 4](data[2], 1)

    async def holds(entered, ended):
        with ab.concurrent():
            add[1, 4](data[0], 1)
            child = asyncio.create_task(outlives_the_scope(ended))
            await asyncio.sleep(0)
            entered.set()
            await asyncio.sleep(0)
            await asyncio.sleep(0)
        ran()
        ended.set()
        await child
        assert ran().launches == 1

    async def main():
        entered, ended = asyncio.Event(), asyncio.Event()
        holder = asyncio.create_task(holds(entered, ended))
        await entered.wait()
        ran()
        add[1, 4](data[1], 1)
        counted = ran()
        assert (counted.launches, counted.batches) == (1, 0)
        await holder

    asyncio.run(main())


def test_many_awaiting_coroutines_leave_the_cpu_idle():
    async def main():
        go, data = threading.Event(), zeros()
        holder = ab.host_task(go.wait, writes=data)
        on_caller = ab.queue(on_caller=True)
        tasks = [holder] * 10_000 + [ab.host_task(lambda: 1, reads=data, queue=on_caller) for _ in range(500)]
        waiting = [asyncio.ensure_future(wait(task)) for task in tasks]
        await asyncio.sleep(0)
        gc.collect()
        start = time.process_time()
        await asyncio.sleep(0.5)
        busy = time.process_time() - start
        go.set()
        assert sum(await asyncio.wait_for(asyncio.gather(*waiting), 5)) == 10_500
        return busy

    async def wait(task):
        return await task

    assert asyncio.run(main()) < 0.05
