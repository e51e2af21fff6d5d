"""Tasks run on the SMs that they were given, and urgent ones need no room on the others."""

import contextlib
import threading
import time

import numpy as np
import pytest

import abreast as ab

WHERE = """
__device__ void mark(int* seen, int nanoseconds) {
  unsigned sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  seen[sm] = 1;
  __nanosleep(nanoseconds);
}
extern "C" __global__ void where(int* seen, int nanoseconds) { mark(seen, nanoseconds); }
"""
SOURCE = (
    WHERE
    + """
#include <cooperative_groups.h>
extern "C" __global__ void __cluster_dims__(8) clustered(int* seen, int nanoseconds) { mark(seen, nanoseconds); }
extern "C" __global__ void together(int* seen, int nanoseconds) {
  cooperative_groups::this_grid().sync();
  mark(seen, nanoseconds);
}
extern "C" __global__ void hog(const volatile int* gate) { while (!*gate) __nanosleep(1000); }
// Limited by something that the SMs share, as memory is: it takes as long on any number of them.
extern "C" __global__ void patient(int* seen) {
  mark(seen, 0);
  for (int i = 0; i < (blockIdx.x < 2 ? 30 : 0); ++i) __nanosleep(100000);
}
"""
)


@pytest.fixture
def where(gpu):
    return ab.kernel(SOURCE, "where")


def blank():
    return ab.zeros(1024, np.int32)


def sms_in(seen):
    found = set(np.flatnonzero(seen.numpy()))
    ab.zero(seen)
    return found


@pytest.mark.parametrize("asked", [2, 8])
@pytest.mark.parametrize("how", ["launch", "batch", "plan", "callback", "captured"])
def test_ordinary_and_urgent_work_keep_to_their_own_sms(cp, where, ran, how, asked):
    total, raw = ab.device_info().sms, cp.RawKernel(WHERE, "where")
    ordinary, urgent, nap = [blank() for _ in range(40)], blank(), ab.param(20_000)

    def launch(seen, blocks):
        if how in ("callback", "captured"):
            ab.task(
                lambda stream: raw((blocks,), (64,), (cp.asarray(seen), np.int32(20_000))),
                writes=seen,
                capture=how == "captured",
            )
        else:
            where[blocks, 1024 if how == "batch" else 64](seen, nap)

    def submit():
        for seen in ordinary if how == "batch" else ordinary[:1]:
            launch(seen, 100 if how == "batch" else 5000)
        with ab.urgent():
            launch(urgent, 200)

    def used(plan):
        nap.value += 1
        with ab.concurrent():
            plan.run() if plan else submit()
        return set().union(*map(sms_in, ordinary)), sms_in(urgent)

    raw.compile()
    with ab.record() if how == "plan" else contextlib.nullcontext() as plan:
        if plan:
            submit()
    with ab.reserve(asked) as got:
        if how == "captured":
            with ab.record() as plan:
                submit()
        for _ in range(3):
            theirs, reserved = used(plan)
            assert (got.sms, len(reserved), len(theirs), len(theirs | reserved)) == (asked, asked, total - asked, total)
    counted = ran()
    assert (counted.batches > 0, counted.replays > 0) == (how == "batch", plan is not None)
    assert len(used(plan)[0]) == (total - asked if how == "captured" else total)


def test_what_an_urgent_task_needs_stays_off_the_reserved_sms(where):
    needed, other = blank(), blank()
    with ab.reserve(2) as got, ab.concurrent():
        where[5000, 64](needed, 20_000)
        with ab.urgent():
            where[1, 1](other, 0, reads=needed)
    assert len(sms_in(needed)) == got.other_sms


@pytest.mark.parametrize("name", ["together", "clustered"])
def test_kernels_that_need_the_whole_gpu_get_it(gpu, name):
    total, kernel, seen = ab.device_info().sms, ab.kernel(SOURCE, name), blank()
    blocks = 2 * total if name == "together" else 4096
    with ab.record() as plan:
        kernel[blocks, 1024](seen, 20_000)
    with ab.reserve(2):
        for scope in (contextlib.nullcontext, ab.urgent):
            for submit in (plan.run, lambda: kernel[blocks, 1024](seen, 20_000)):
                with scope():
                    submit()
                assert len(sms_in(seen)) > (total - 2 if name == "together" else 0.8 * total)


@pytest.mark.parametrize("asked", [2, 8])
def test_pytorchs_products_work_on_either_share(torch, asked):
    for dtype in (torch.float32, torch.bfloat16):
        a = torch.randint(0, 2, (2048, 2048), device="cuda").to(dtype)
        with ab.reserve(asked), ab.concurrent():
            tasks = [ab.task(lambda stream, a=a: a @ a, reads=a)]
            with ab.urgent():
                tasks.append(ab.task(lambda stream, a=a: a @ a, reads=a))
        assert all(torch.equal(task.result(), a @ a) for task in tasks)


def test_urgent_work_finishes_while_ordinary_work_holds_all_its_sms_and_queues(gpu, k):
    hog, add, gate = ab.kernel(SOURCE, "hog"), k.add, ab.pinned(1, np.int32)
    chains, small = [ab.zeros(4, np.float32) for _ in range(32)], ab.zeros(4, np.float32)
    is_open = gate.numpy()
    is_open[0] = 0
    small.numpy()
    rescue = threading.Timer(5, is_open.fill, [1])
    with ab.reserve(2):
        rescue.start()
        hog[4 * ab.device_info().sms, 1024](gate)
        for array in chains * 5:
            add[1, 4](array, 1)
        with ab.urgent():
            add[1, 4](small, 7)
            assert (small.numpy()[0], is_open[0]) == (7, 0)
        is_open[0] = 1
        rescue.cancel()


def test_a_tuned_split_puts_its_kernels_on_different_sms(where):
    patient, first, second = ab.kernel(SOURCE, "patient"), blank(), blank()
    with ab.record(tune=True) as plan:
        patient[2000, 1024](first)
        where[4000, 1024](second, 100_000)
    seen = []
    for _ in range(12):
        plan.run()
        seen.append((sms_in(first), sms_in(second)))
    splits = [(one, other) for one, other in seen if not one & other]
    assert len(splits) >= 5
    for one, other in splits:
        assert f" SMs for patient, {len(other)} for the others" in str(plan)
        assert len(one) <= ab.device_info().sms - len(other)


@pytest.mark.parametrize("large_is_pinned", [False, True])
def test_a_large_copy_does_not_hold_up_an_urgent_small_one(gpu, large_is_pinned):
    large = ab.zeros(1 << 30, np.uint8)
    on_host = ab.pinned(large.shape, np.uint8) if large_is_pinned else np.empty(large.shape, np.uint8)
    values = np.random.default_rng(0).integers(0, 256, 100_003, np.uint8)
    small, latencies = ab.array(values), []
    ab.wait()

    def download():
        for _ in range(5):
            ab.copy(on_host, large)
        ab.wait()

    thread = threading.Thread(target=download)
    thread.start()
    while thread.is_alive():
        first = len(latencies) % 17
        with ab.urgent():
            start = time.perf_counter()
            found = small[first:].numpy()
        latencies.append(time.perf_counter() - start)
        np.testing.assert_array_equal(found, values[first:])
    # Each large copy takes 20 ms, and the chunks in flight take 0.7 ms.
    assert len(latencies) > 100
    assert np.median(latencies) < 300e-6
