"""kernel[grid, block, stream], with each library's streams. The arrays are ours, so only that stream orders them."""

import contextlib
import gc

import numpy as np
import pytest

import abreast as ab

# It reads at once, and writes tens of milliseconds later.
SLOW = """
extern "C" __global__ void slow_mix(volatile int* value, int digit) {
  const int before = *value;
  for (int i = 0; i < 20; ++i) __nanosleep(1000000);
  *value = 10 * before + digit;
}"""


def with_handle(stream, attribute=None):
    return stream, int(getattr(stream, attribute) if attribute else stream)


def from_cuda_core(core):
    core.Device().set_current()
    return with_handle(core.Device().create_stream(), "handle")


STREAMS = {
    "CuPy": ("cp", lambda cp: with_handle(cp.cuda.Stream(non_blocking=True), "ptr")),
    "PyTorch": ("torch", lambda torch: with_handle(torch.cuda.Stream(), "cuda_stream")),
    "an integer": ("torch", lambda torch: with_handle(torch.cuda.Stream().cuda_stream)),
    "Numba": ("cuda", lambda cuda: with_handle(cuda.stream())),
    "Numba's default": ("cuda", lambda cuda: with_handle(cuda.default_stream())),
    "numba-cuda-mlir": ("mlir", lambda cuda: with_handle(cuda.stream())),
    "a CUstream": ("torch", lambda torch: with_handle(driver_stream(torch.cuda.Stream().cuda_stream))),
    "PyCUDA": ("pycuda", lambda pycuda: with_handle(pycuda.driver.Stream(), "handle")),
    "cuda.core": ("core", from_cuda_core),
    "0": ("cp", lambda cp: (0, 0)),
}


def driver_stream(handle):
    from cuda.bindings import driver

    return driver.CUstream(handle)


@pytest.fixture(scope="module")
def mix_on(cp):
    """Launches behind abreast's back."""
    raw = cp.RawKernel(SLOW, "slow_mix")
    raw((1,), (1,), (cp.zeros(1, np.int32), np.int32(0)))

    def launch(handle, value, digit):
        with cp.cuda.Stream.from_external(ab.Stream(handle)) if handle else cp.cuda.Stream.null:
            raw((1,), (1,), (np.uintp(value.ptr), np.int32(digit)))

    return launch


def digits_after(cp, mix_on, handle, how, submit):
    value = ab.zeros(1, np.int32)
    submit(ab.zeros(1, np.int32))
    ab.wait()
    if how == "plan":
        with ab.record() as plan:
            submit(value)
    for _ in range(2):
        mix_on(handle, value, 1)
        with ab.concurrent() if how == "scope" else contextlib.nullcontext():
            plan.run() if how == "plan" else submit(value)
        mix_on(handle, value, 3)
    cp.cuda.Device().synchronize()
    return value.numpy()[0]


@pytest.mark.parametrize("how", ["alone", "scope", "plan"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_launch_takes_its_turn_on_the_stream(request, cp, mix_on, name, how):
    fixture, make = STREAMS[name]
    stream, handle = make(request.getfixturevalue(fixture))
    mix = ab.kernel(SLOW)
    assert digits_after(cp, mix_on, handle, how, lambda value: mix[1, 1, stream](value, 2)) == 123123


def test_with_no_stream_it_does_not(cp, mix_on):
    stream, mix = cp.cuda.Stream(non_blocking=True), ab.kernel(SLOW)
    assert digits_after(cp, mix_on, stream.ptr, "alone", lambda value: mix[1, 1, None](value, 2)) != 123123


@pytest.mark.parametrize("how", ["alone", "scope", "plan"])
@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("library", ["cuda", "mlir"])
def test_so_does_a_numba_kernel_on_either_path(request, cp, mix_on, library, debug, how):
    cuda, stream = request.getfixturevalue(library), cp.cuda.Stream(non_blocking=True)

    @ab.kernel
    @cuda.jit(debug=debug, opt=not debug)
    def mix(value, digit):
        if cuda.grid(1) == 0:
            before = value[0]
            for _ in range(20):
                cuda.nanosleep(1_000_000)
            value[0] = 10 * before + digit

    assert digits_after(cp, mix_on, stream.ptr, how, lambda value: mix.forall(1, stream=stream)(value, 2)) == 123123
    assert ("own launch" in mix.why_not_batched) == debug


def test_a_host_array_is_read_after_the_streams_download(cp, mix_on):
    stream, value, mix = cp.cuda.Stream(non_blocking=True), ab.zeros(1, np.int32), ab.kernel(SLOW)
    on_host = np.frombuffer(cp.cuda.alloc_pinned_memory(4), np.int32, 1)
    on_host[0] = 9
    mix[1, 1](on_host, 0)
    mix_on(stream.ptr, value, 1)
    cp.cuda.runtime.memcpyAsync(on_host.ctypes.data, value.ptr, 4, cp.cuda.runtime.memcpyDeviceToHost, stream.ptr)
    mix[1, 1, stream](on_host, 2)
    assert on_host[0] == 12


def test_launches_on_many_streams_still_batch_and_the_streams_may_be_dropped(cp, k, ran):
    arrays = [ab.zeros(4, np.float32) for _ in range(20)]
    add = k.add
    with ab.record() as plan:
        for array in arrays:
            add[1, 4, cp.cuda.Stream()](array, 1)
    ab.wait()
    ran()
    with ab.concurrent():
        for array in arrays:
            add[1, 4, cp.cuda.Stream()](array, 1)
        gc.collect()
    assert ran().batched_launches == 20
    plan.run()
    assert [array.numpy()[0] for array in arrays] == [2] * 20
