"""Warp's arrays, whose interface names no stream."""

import numpy as np
import pytest

import abreast as ab


@pytest.fixture
def slow_add(gpu):
    return ab.kernel(
        "__global__ void f(float* d) { for (int i = 0; i < 30; ++i) __nanosleep(1000000); d[threadIdx.x] += 1; }"
    )[1, 4]


def test_its_work_inside_a_task_is_part_of_the_task(wp, torch, slow_add):
    ours, copied = ab.zeros(4, np.float32), ab.zeros(4, np.float32)

    def copy_late(stream):
        with torch.cuda.stream(wp.stream_to_torch("cuda:0")):
            torch.cuda._sleep(100_000_000)
        wp.copy(wp.from_dlpack(copied), wp.from_dlpack(ours))

    for expected in (1, 2, 3):
        slow_add(ours)
        ab.task(copy_late, reads=ours, writes=copied)
        assert copied.numpy().tolist() == [expected] * 4


def test_its_current_stream_is_followed_and_held_back(wp, torch, slow_add):
    data, source = wp.zeros(4, dtype=float, device="cuda:0"), wp.array(np.full(4, 5, np.float32), device="cuda:0")
    with ab.record() as plan:
        slow_add(data)
    # Warp's own streams block, and so the legacy one would cover them.
    stream = torch.cuda.Stream()
    with wp.ScopedStream(wp.stream_from_torch(stream)):
        for submit in (lambda: slow_add(data), plan.run) * 2:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(100_000_000)
            wp.copy(data, source)
            submit()
            assert wp.clone(data).numpy().tolist() == [6] * 4
