"""Numba's ways to write a launch, which every kernel has."""

import gc
import weakref

import numpy as np
import pytest

import abreast as ab

SOURCE = """
__global__ void count(int* out, long long n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) atomicAdd(out, 1);
  out[1] = gridDim.x, out[2] = blockDim.x;
}
__global__ void __launch_bounds__(96) bounded(int* out) { out[0] = blockDim.x; }
__global__ void last_shared(int* out, int n) {
  extern __shared__ int scratch[];
  scratch[n - 1] = n;
  out[0] = scratch[n - 1];
}"""


class DefaultStream:
    def __cuda_stream__(self):
        return 0, 0


@pytest.fixture
def count():
    return ab.kernel(SOURCE, "count")


@pytest.mark.parametrize("tpb", [0, 1, 48])
@pytest.mark.parametrize("n", [1, 48, 1024, 2049])
def test_forall_covers_its_threads_with_no_spare_block(count, n, tpb):
    out = ab.zeros(3, np.int32)
    count.forall(n, tpb)(out, n)
    threads, blocks, per_block = out.numpy()
    assert (threads, blocks) == (n, -(-n // per_block))
    assert per_block == tpb if tpb else per_block >= 256


def test_forall_keeps_within_a_kernels_bounds():
    out = np.zeros(1, np.int32)
    ab.kernel(SOURCE, "bounded").forall(1000)(out)
    assert out[0] in (64, 96)


def test_forall_of_nothing_launches_nothing(count, ran):
    out = ab.zeros(3, np.int32)
    ab.wait()
    ran()
    assert count.forall(0)(out, 5).done
    with ab.record() as plan:
        count.forall(0, tpb=32, stream=0)(out, 5)
        count.forall(5)(out, 5)
    plan.run()
    assert (out.numpy()[0], ran().launches) == (5, 1)


@pytest.mark.parametrize(
    "shaped",
    [
        lambda kernel, size: kernel[1, 1, None, size],
        lambda kernel, size: kernel[1, 1, np.int64(0), np.int32(size)],
        lambda kernel, size: kernel.forall(1, sharedmem=size),
        lambda kernel, size: kernel.forall(1, 1, DefaultStream(), size),
    ],
)
@pytest.mark.parametrize("upload", [ab.array, np.array])
def test_shared_memory_comes_after_the_stream(shaped, upload):
    kernel, out = ab.kernel(SOURCE, "last_shared"), upload(np.zeros(1, np.int32))
    shaped(kernel, 40_000)(out, 10_000)
    assert ab.array(out).numpy()[0] == 10_000
    with pytest.raises(ab.ArgumentError, match="1000000000 bytes of dynamic shared memory are too many"):
        shaped(kernel, 10**9)(out, 1)


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (lambda count, a: count[1, 1, 0, 0, 0], r"kernel\[grid, block, stream, shared_bytes\]"),
        (lambda count, a: count[1, 1, 4096], "4096 is not a stream's handle. Shared memory comes after"),
        (lambda count, a: count[1, 1, -1], "-1 is not a stream's handle"),
        (lambda count, a: count[1, 1, True], "a bool is not a stream"),
        (lambda count, a: count[1, 1, a], "Array is not a stream"),
        (lambda count, a: count[1, 1, 0, -1], "shared_bytes is -1"),
        (lambda count, a: count[1, 1, 0, 8](a, 1, shared_bytes=16), "as 8 bytes, and as 16"),
        (lambda count, a: count.forall(-1), "ntasks is -1"),
        (lambda count, a: count.forall(4 / 2), "Divide with //"),
        (lambda count, a: count.forall(4, -1), "tpb is -1"),
        (lambda count, a: count.forall(4, 4096)(a, 1), "too large"),
        (lambda count, a: count.forall(1 << 60)(a, 1), "cannot be the size of a grid"),
        (lambda count, a: ab.Runtime("cpu").kernel(SOURCE, "count")[1, 1, 1 << 40], "cannot follow a GPU's stream"),
    ],
)
def test_mistakes_are_named_and_submit_nothing(count, launch, message):
    out = ab.zeros(3, np.int32)
    with pytest.raises(ab.ArgumentError, match=message):
        launch(count, out)
    assert out.numpy().tolist() == [0] * 3


def test_a_stream_of_another_gpu_is_refused(gpu, count):
    class Elsewhere:
        device_id = 99

        def __cuda_stream__(self):
            return 0, 1 << 40

    with pytest.raises(ab.ArgumentError, match="the stream is on cuda:99"):
        count[1, 1, Elsewhere()]


def is_alive(reference):
    ab.wait()
    gc.collect()
    ab.wait()
    return reference() is not None


def test_a_held_launch_keeps_its_stream(count):
    stream, out = DefaultStream(), ab.zeros(3, np.int32)
    reference = weakref.ref(stream)
    with ab.concurrent():
        count[1, 1, stream](out, 1)
        del stream
        count[1, 1](out, 1)
        assert reference() is not None
    assert not is_alive(reference)


def test_a_plan_keeps_its_stream(count):
    stream, out = DefaultStream(), ab.zeros(3, np.int32)
    reference = weakref.ref(stream)
    with ab.record() as plan:
        count.forall(3, stream=stream)(out, 3)
    del stream
    plan.run()
    assert is_alive(reference)
    del plan
    assert not is_alive(reference)
    assert out.numpy()[0] == 3
