"""The real libraries' arrays, each beside work on that library's own stream."""

import contextlib
import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import abreast as ab

SIZE = 256
# Tens of milliseconds, between its read and its write.
SLOW = """
extern "C" __global__ void slow_add(float* to, const float* from, float amount) {
  for (int i = 0; i < 30; ++i) __nanosleep(1000000);
  to[threadIdx.x] = from[threadIdx.x] + amount;
}"""
ON_HOST = np.arange(SIZE, dtype=np.float32)


class CuPy:
    def __init__(self, request):
        self.cp = request.getfixturevalue("cp")
        self.kernel = self.cp.RawKernel(SLOW, "slow_add")
        self.upload, self.download, self.view = self.cp.asarray, self.cp.asnumpy, self.cp.asarray

    def own_stream(self):
        return self.cp.cuda.Stream(non_blocking=True)

    def slow_add(self, to, source, amount):
        self.kernel((1,), (SIZE,), (to, source, np.float32(amount)))


class PyTorch:
    def __init__(self, request):
        self.torch = request.getfixturevalue("torch")
        self.view = self.torch.from_dlpack

    def own_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def upload(self, values):
        return self.torch.tensor(values, device="cuda")

    def download(self, tensor):
        return tensor.cpu().numpy()

    def slow_add(self, to, source, amount):
        self.torch.cuda._sleep(50_000_000)
        self.torch.add(source, amount, out=to)


class Numba:
    def __init__(self, request):
        cuda = self.cuda = request.getfixturevalue("cuda")
        self.stream = 0

        @cuda.jit
        def slow_add(to, source, amount):
            for _ in range(30):
                cuda.nanosleep(1_000_000)
            to[cuda.threadIdx.x] = source[cuda.threadIdx.x] + amount

        self.kernel = slow_add
        self.view = cuda.as_cuda_array

    @contextlib.contextmanager
    def own_stream(self):
        self.stream = self.cuda.stream()
        yield

    def upload(self, values):
        return self.cuda.to_device(values, stream=self.stream)

    def download(self, array):
        values = array.copy_to_host()
        if array.stream:
            array.stream.synchronize()
        return values

    def slow_add(self, to, source, amount):
        self.kernel[1, SIZE, to.stream](to, source, np.float32(amount))


class PyCUDA:
    def __init__(self, request):
        self.pycuda = request.getfixturevalue("pycuda")
        self.kernel = self.pycuda.compiler.SourceModule(SLOW, no_extern_c=True).get_function("slow_add")
        self.upload, self.download = self.pycuda.gpuarray.to_gpu, self.pycuda.gpuarray.GPUArray.get
        self.stream = None

    @contextlib.contextmanager
    def own_stream(self):
        self.stream = self.pycuda.driver.Stream()
        yield

    def view(self, array):
        address, _ = array.__cuda_array_interface__["data"]
        return self.pycuda.gpuarray.GPUArray(array.shape, array.dtype, gpudata=address, base=array)

    def slow_add(self, to, source, amount):
        self.kernel(to, source, np.float32(amount), block=(SIZE, 1, 1), stream=self.stream)


@pytest.fixture(scope="module", params=[CuPy, PyTorch, Numba, PyCUDA])
def loaded(request):
    library = request.param(request)
    warm = library.upload(ON_HOST)
    library.slow_add(warm, warm, 0)  # a first launch would wait for the device, and hide a missing wait
    library.download(warm)
    return library


@pytest.fixture(params=["default stream", "own stream"])
def library(request, loaded):
    if isinstance(loaded, (Numba, PyCUDA)):
        loaded.stream = 0 if isinstance(loaded, Numba) else None
    with loaded.own_stream() if request.param == "own stream" else contextlib.nullcontext():
        yield loaded


@pytest.fixture(scope="module")
def slow_add(gpu):
    return ab.kernel(SLOW)[1, SIZE]


@pytest.mark.parametrize("how", ["alone", "scope", "plan", "callback", "host task"])
def test_neither_side_sees_stale_data(k, library, slow_add, how):
    produced, result = library.upload(ON_HOST), library.upload(ON_HOST)
    add_from = k.add_from[1, SIZE]

    def submit():
        add_from(result, produced)
        slow_add(result, result, 100)

    if how == "plan":
        with ab.record() as plan:
            submit()
    for round_number in range(1, 3):
        library.slow_add(produced, produced, 1)
        if how == "plan":
            plan.run()
        elif how == "host task":
            ab.host_task(
                lambda: ab.copy(result, values(result) + values(produced) + 100), reads=produced, writes=result
            )
        else:
            with ab.concurrent() if how == "scope" else contextlib.nullcontext():
                if how == "callback":
                    ab.task(lambda stream: None, writes=[produced])
                submit()
        expected = (1 + round_number) * ON_HOST + sum(range(round_number + 1)) + 100 * round_number
        np.testing.assert_array_equal(library.download(result), expected)


def values(array):
    on_host = np.empty(SIZE, np.float32)
    ab.copy(on_host, array)
    return on_host


def test_a_copy_follows_a_slow_producer(library):
    array = library.upload(ON_HOST)
    library.slow_add(array, array, 1)
    np.testing.assert_array_equal(ab.array(array).numpy(), ON_HOST + 1)
    library.slow_add(array, array, 1)
    np.testing.assert_array_equal(ab.asarray(array).numpy(), ON_HOST + 2)


def test_a_temporary_dropped_in_flight_is_not_recycled(library, slow_add):
    out = ab.empty(SIZE, np.float32)
    with ab.concurrent():
        slow_add(out, library.upload(ON_HOST), 0)
        ab.flush()
        gc.collect()
        others = [library.upload(-ON_HOST) for _ in range(20)]
    np.testing.assert_array_equal(out.numpy(), ON_HOST)
    np.testing.assert_array_equal(library.download(others[0]), -ON_HOST)


def test_an_exported_array_is_ordered_both_ways(k, library, slow_add):
    ours = ab.array(ON_HOST)
    with ab.record() as plan:
        k.add[1, SIZE](ours, 1000)
    slow_add(ours, ours, 1)
    theirs = library.view(ours)
    np.testing.assert_array_equal(library.download(theirs), ON_HOST + 1)
    library.slow_add(theirs, theirs, 10)
    slow_add(ours, ours, 100)
    np.testing.assert_array_equal(library.download(theirs), ON_HOST + 111)
    for run in range(1, 4):
        library.slow_add(theirs, theirs, 10)
        plan.run()
        np.testing.assert_array_equal(ours.numpy(), ON_HOST + 111 + 1010 * run)


def test_an_exported_array_is_not_freed_under_the_librarys_work(library):
    out = library.upload(ON_HOST)
    library.slow_add(out, library.view(ab.array(-ON_HOST)), 0)
    gc.collect()
    others = [ab.zeros(SIZE, np.float32) for _ in range(20)]
    ab.wait(others)
    np.testing.assert_array_equal(library.download(out), -ON_HOST)


def test_allocating_between_a_plans_runs_corrupts_nothing(k, library):
    total, step = ab.zeros(SIZE, np.float32), library.upload(ON_HOST)
    with ab.record() as plan:
        k.add_from[1, SIZE](total, step)
    del step
    for _ in range(5):
        gc.collect()
        others = [library.upload(-ON_HOST) for _ in range(10)]
        plan.run()
    np.testing.assert_array_equal(total.numpy(), 5 * ON_HOST)
    np.testing.assert_array_equal(library.download(others[0]), -ON_HOST)


def test_their_arrays_batch_in_a_scope_from_any_thread(k, loaded, ran):
    arrays = [loaded.upload(ON_HOST) for _ in range(40)]
    add = k.add

    def work():
        with ab.concurrent():
            for array in arrays:
                add[1, SIZE](array, 1)
        ab.wait(arrays)

    ran()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    assert ran().batched_launches == 40
    np.testing.assert_array_equal(loaded.download(arrays[-1]), ON_HOST + 1)


def test_odd_arrays_work_or_are_refused_by_name(k, loaded):
    with pytest.raises(ab.ArgumentError, match="argument 1 is a strided view"):
        k.add[1, 4](loaded.upload(ON_HOST)[::2], 1)
    with pytest.raises(ab.ArgumentError, match=r'argument 1 is a float64 array.*astype\("float32"\)'):
        k.add[1, 4](loaded.upload(np.ones(4)), 1)
    part = loaded.upload(ON_HOST)
    k.add[1, 4](part[2:6], 10)
    assert loaded.download(part)[1:7].tolist() == [1, 12, 13, 14, 15, 6]
    assert ab.asarray(loaded.upload(np.zeros(0, np.float32))).numpy().shape == (0,)


def test_work_on_the_default_stream_is_part_of_its_task(k, loaded, slow_add):
    if isinstance(loaded, (Numba, PyCUDA)):
        loaded.stream = 0 if isinstance(loaded, Numba) else None
        on_default_stream = contextlib.nullcontext()
    elif isinstance(loaded, CuPy):
        on_default_stream = loaded.cp.cuda.Stream.null
    else:
        on_default_stream = loaded.torch.cuda.stream(loaded.torch.cuda.default_stream())
    theirs, out = loaded.upload(ON_HOST), ab.zeros(SIZE, np.float32)
    ours = ab.asarray(theirs)

    def work(stream):
        with on_default_stream:
            seen = loaded.download(theirs)
            loaded.slow_add(theirs, theirs, 10)
        return seen

    with ab.concurrent():
        slow_add(ours, ours, 1)
        task = ab.task(work, writes=ours)
        k.add_from[1, SIZE](out, ours)
    np.testing.assert_array_equal(task.result(), ON_HOST + 1)
    np.testing.assert_array_equal(out.numpy(), ON_HOST + 11)


def test_a_task_can_leave_the_default_stream_free(k, cp):
    data, gate = ab.zeros(4, np.float32), ab.pinned(1, np.int32)
    is_open = gate.numpy()
    free = []
    for default_stream in (False, True):
        is_open[0] = 0
        k.add_after_gate[1, 4](data, gate)
        ab.task(lambda stream: None, reads=data, default_stream=default_stream)
        event = cp.cuda.Stream.null.record()
        time.sleep(0.02)
        free.append(event.done)
        is_open[0] = 1
        ab.wait()
    assert free == [True, False]


@pytest.mark.parametrize("when", ["finished", "exported", "in flight"])
def test_dropped_memory_goes_back(k, cp, slow_add, when):
    size = cp.cuda.runtime.memGetInfo()[0] * 6 // 10
    array = ab.empty(size // 4, np.float32)
    task = slow_add(array, array, 1)
    if when == "exported":
        cp.asarray(array)[:1] += 1
        cp.cuda.Device().synchronize()
    if when == "finished":
        task.wait()
    del array
    if when == "in flight":
        time.sleep(0.2)
    cp.cuda.runtime.free(cp.cuda.runtime.malloc(size))
