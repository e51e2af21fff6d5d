"""numba-cuda and numba-cuda-mlir. Each test runs on both, unless it asks for `mlir`."""

import collections
import importlib
import math

import numpy as np
import pytest

import abreast as ab

NAMES = [
    "saxpy",
    "transcendental",
    "fast_math",
    "grid_stride",
    "reverse_in_block",
    "warp_sum",
    "histogram",
    "mandelbrot",
    "local_sort",
    "calls_a_function",
    "looks_up",
]
TABLE = np.arange(8, dtype=np.float32)


@pytest.fixture(scope="module", params=["numba-cuda", "numba-cuda-mlir"])
def cuda(request, cuda):
    return cuda if request.param == "numba-cuda" else request.getfixturevalue("mlir")


@pytest.fixture(scope="module")
def corpus(cuda):
    """Each takes two arrays and a real number, and is launched with blocks of 64."""

    @cuda.jit
    def saxpy(out, x, a):
        i = cuda.grid(1)
        if i < x.size:
            out[i] += a * x[i]

    def maths(out, x, a):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = math.sin(100 * x[i]) * math.exp(x[i]) / (a + x[i] ** 2)

    transcendental, fast_math = cuda.jit(maths), cuda.jit(maths, fastmath=True)

    @cuda.jit
    def grid_stride(out, x, a):
        for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
            out[i] = x[-1 - i] * cuda.gridDim.x

    @cuda.jit
    def reverse_in_block(out, x, a):
        shared = cuda.shared.array(64, np.float32)
        i = cuda.grid(1)
        shared[cuda.threadIdx.x] = x[i % x.size]
        cuda.syncthreads()
        if i < x.size:
            out[i] = shared[63 - cuda.threadIdx.x]

    @cuda.jit
    def warp_sum(out, x, a):
        i = cuda.grid(1)
        value = x[i % x.size]
        for distance in (16, 8, 4, 2, 1):
            value += cuda.shfl_down_sync(0xFFFFFFFF, value, distance)
        if cuda.laneid == 0:
            out[i // 32] = value

    @cuda.jit
    def histogram(out, x, a):
        i = cuda.grid(1)
        if i < x.size:
            cuda.atomic.add(out, int(abs(x[i]) * 10) % 16, 1)

    @cuda.jit
    def mandelbrot(out, x, a):
        i = cuda.grid(1)
        if i < x.size:
            z, steps = 0j, 0
            while abs(z) < 2 and steps < 20:
                z, steps = z * z + complex(x[i], a), steps + 1
            out[i] = steps + z.real

    @cuda.jit
    def local_sort(out, x, a):
        i = cuda.grid(1)
        near = cuda.local.array(5, np.float32)
        for j in range(5):
            near[j] = x[(i + j) % x.size]
            while j > 0 and near[j] < near[j - 1]:
                near[j], near[j - 1] = near[j - 1], near[j]
                j -= 1
        if i < x.size:
            out[i] = near[2]

    @cuda.jit(device=True)
    def own_element(x):
        return x[cuda.grid(1) % x.size]

    @cuda.jit("void(float32[:], float32[:], float32)")
    def calls_a_function(out, x, a):
        if cuda.grid(1) < x.size:
            out[cuda.grid(1)] = own_element(x) / a

    @cuda.jit
    def looks_up(out, x, a):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = TABLE[i % 8] + cuda.const.array_like(TABLE)[i // 8 % 8]

    return locals()


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_batches_bit_for_bit(cuda, corpus, ran, name):
    theirs = corpus[name]
    ours = ab.kernel(theirs)
    random = np.random.default_rng(0)
    inputs = [cuda.to_device(random.standard_normal(50 + 9 * case, np.float32)) for case in range(40)]
    expected = [cuda.to_device(np.ones(each.size, np.float32)) for each in inputs]
    found = [ab.array(np.ones(each.size, np.float32)) for each in inputs]
    ab.wait()
    ran()
    with ab.concurrent():
        for out, x in zip(found, inputs, strict=True):
            ours[1 + x.size // 64, 64](out, x, 0.3)
    assert ran().batched_launches == 40, ours.why_not_batched
    for out, x, batched in zip(expected, inputs, found, strict=True):
        theirs[1 + x.size // 64, 64](out, x, 0.3)
        assert batched.numpy().tobytes() == out.copy_to_host().tobytes()


@pytest.fixture(scope="module")
def number(cuda):
    @cuda.jit
    def number(table, first):
        row, column = cuda.grid(2)
        if row < table.shape[0] and column < table.shape[1]:
            table[row, column] = first + 10 * row + column

    return ab.kernel(number)


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[1::2, :3], lambda x: x[::-1, ::-2], lambda x: x[:0]]
)
def test_strides_are_passed_on(cp, number, view):
    expected, on_host, on_device = np.zeros((4, 6)), np.zeros((4, 6)), cp.zeros((4, 6))
    rows, columns = np.indices(view(expected).shape)
    view(expected)[...] = 1 + 10 * rows + columns
    for table in (on_host, on_device):
        number[1, (8, 8)](view(table), 1)
    np.testing.assert_array_equal(on_host, expected)
    np.testing.assert_array_equal(on_device.get(), expected)
    assert number.why_not_batched == ""


def test_numbers_tuples_and_records(cuda):
    @cuda.jit
    def store(out, records, flag, small, half, z, pair):
        out[0], out[1], out[2], out[3] = flag, small, np.float32(half), z.real - z.imag
        out[4], out[5] = pair[0] + pair[1][0], records[1].y

    kernel, out = ab.kernel(store, reads=[1]), np.zeros(6)
    records = np.array([(1, 2), (3, 4)], np.dtype([("x", "i2"), ("y", "f8")], align=True))
    kernel[1, 1](out, records, True, np.int8(-3), np.float16(1.5), 5 + 1j, (0.5, np.array([2])))
    assert out.tolist() == [1, -3, 1.5, 4, 2.5, 4]
    assert kernel.why_not_batched == ""


def test_params_change_between_a_plans_runs(number):
    tables = [ab.zeros((2, 2)) for _ in range(3)]
    table, first = ab.param(tables[0]), ab.param(0)
    with ab.record() as plan:
        number[1, (2, 2)](table, first)
    for first.value, table.value in enumerate(tables):
        plan.run()
    assert [each.numpy()[1, 1] for each in tables] == [11, 12, 13]
    assert "step 1: number[1, 2x2]" in str(plan)
    with pytest.raises(ab.ArgumentError, match=r"shape \(2, 2\).*shape \(4\)"):
        table.value = ab.zeros(4)


def test_mistakes_name_the_users_argument(cuda, corpus):
    typed, data = ab.kernel(corpus["calls_a_function"]), ab.zeros(4, np.float32)
    with pytest.raises(ab.ArgumentError, match="was given.*float64.*but takes.*float32"):
        typed[1, 4](ab.zeros(4), data, 1)
    with pytest.raises(ab.ArgumentError, match="calls_a_function: argument 3 .* does not fit"):
        typed[1, 4](data, data, 1e40)
    with pytest.raises(ab.ArgumentError, match="argument 1 .* takes int32. It does not fit"):
        ab.kernel(cuda.jit("void(int32)")(lambda n: None))[1, 1](3_000_000_000)
    with pytest.raises(ab.ArgumentError, match=r"takes 3 arguments \(out, x, a\)"):
        ab.kernel(corpus["saxpy"])[1, 4](data)
    with pytest.raises(ab.ArgumentError, match="argument 1 is read-only"):
        typed[1, 4](np.broadcast_to(np.float32(0), 4), data, 1)


Step = collections.namedtuple("Step", "amount")


@pytest.mark.parametrize("why", ["debug", "linked", "only Numba's own launch"])
def test_other_kernels_go_through_numbas_own_launch(cuda, k, ran, why):
    def add(data, step):
        data[cuda.grid(1)] += step[0]

    def add_together(data, step):
        cuda.cg.this_grid().sync()
        data[cuda.grid(1)] += step[0]

    theirs = cuda.jit(add_together if why == "linked" else add, debug=why == "debug", opt=why != "debug")
    kernel, data = ab.kernel(theirs), ab.zeros(4, np.float32)
    with ab.concurrent():
        k.add[1, 4](data, 1)
        kernel[2, 2](data, Step(10) if "own" in why else (10,))
        k.add[1, 4](data, 100)
    assert data.numpy().tolist() == [111] * 4
    assert why in kernel.why_not_batched
    assert ran().launches == 2


def test_numba_takes_the_stream_of_a_callback(cuda, corpus):
    out = ab.zeros(4, np.float32)

    def queue(stream):
        x = cuda.to_device(np.ones(4, np.float32), stream=stream)
        corpus["saxpy"][1, 4, stream](out, x, 2.0)
        return x

    ab.task(queue, writes=[out])
    assert out.numpy().tolist() == [2] * 4


def test_a_captured_callback_replays_numbas_launch(cuda, corpus, ran):
    out, x = (cuda.to_device(np.ones(4, np.float32)) for _ in range(2))
    corpus["saxpy"][1, 4](out, x, 0.0)
    with ab.record() as plan:
        ab.task(lambda stream: corpus["saxpy"][1, 4, stream](out, x, 2.0), reads=[x], writes=[out], capture=True)
    for _ in range(3):
        plan.run()
    assert (out.copy_to_host().tolist(), ran().replays) == ([7] * 4, 3)


def test_its_arrays_of_each_kind_keep_their_stream(cuda, k):
    @cuda.jit
    def slow_fill(data):
        for _ in range(30):
            cuda.nanosleep(1_000_000)
        data[cuda.threadIdx.x] = 1

    stream, add = cuda.stream(), k.add
    for data in (cuda.device_array(4, np.float32, stream=stream), cuda.mapped_array(4, np.float32, stream=stream)):
        slow_fill[1, 4, stream](data)
        add[1, 4](data, 1)
        assert ab.array(data).numpy().tolist() == [2] * 4


@pytest.mark.parametrize("shared_bytes", [0, 40_000])
@pytest.mark.parametrize("live_values", [1, 20, 40])
def test_forall_chooses_the_drivers_block(cuda, ran, live_values, shared_bytes):
    from cuda.bindings import driver

    @cuda.jit
    def hungry(out, x):
        values = cuda.local.array(live_values, np.float64)
        for j in range(live_values):
            values[j] = x[j]
        for _ in range(x.size):
            for j in range(live_values):
                values[j] = values[j] * values[(j + 1) % live_values] + 1
        out[0], out[1], out[2] = cuda.blockDim.x, cuda.gridDim.x, values[0]

    kernel, out = ab.kernel(hungry), ab.zeros(3)
    kernel.forall(5000, sharedmem=shared_bytes)(out, ab.zeros(64))
    block, grid, _ = out.numpy()
    assert (ran().launches, kernel.why_not_batched) == (1, "")
    (compiled,) = hungry.overloads.values()
    function = compiled._codelibrary.get_cufunc()
    handle = driver.CUfunction(int(getattr(function, "handle", None) or function._handle))
    assert block == driver.cuOccupancyMaxPotentialBlockSize(handle, 0, shared_bytes, 1024)[2]
    assert grid == math.ceil(5000 / block)


def test_dynamic_shared_memory_comes_after_the_stream(cuda):
    @cuda.jit
    def measure(out):
        out[0] = cuda.shared.array(0, np.float32).size

    kernel, out = ab.kernel(measure), np.zeros(1)
    kernel[1, 1, 0, 400](out)
    assert (out[0], "own launch" in kernel.why_not_batched) == (100, False)


@pytest.mark.parametrize("step", [(1,), Step(1)], ids=["typed here", "typed by Numba"])
def test_a_global_array_is_ordered_even_from_a_device_function(cuda, k, step):
    total = cuda.to_device(np.zeros(1, np.float32))

    @cuda.jit(device=True)
    def add(amount):
        before = total[0]
        for _ in range(30):
            cuda.nanosleep(1_000_000)
        cuda.atomic.add(total, 0, before + amount)

    @ab.kernel
    @cuda.jit
    def caller(step):
        add(step[0])

    later = k.add
    caller[1, 1](step)
    with ab.concurrent():
        caller[1, 1](step)
        later[1, 1](total, 10)
        caller[1, 1](step)
    assert total.copy_to_host()[0] == 27
    assert ("only Numba's" if isinstance(step, Step) else "global array") in caller.why_not_batched


def test_mlir_heeds_the_annotations_of_some_parameters(mlir):
    types = importlib.import_module("numba_cuda_mlir.types")

    @ab.kernel
    @mlir.jit
    def store(out, value: types.float32, into: types.int32[:]):
        out[0] = value

    out = np.zeros(1)
    store[1, 1](out, 0.1, np.zeros(1, np.int32))
    assert (out[0], store.why_not_batched) == (float(np.float32(0.1)), "")
    with pytest.raises(ab.ArgumentError, match="but takes.*int32"):
        store[1, 1](out, 0.1, np.zeros(1))


def test_mlir_passes_strides_that_are_no_multiple_of_an_element_itself(mlir, cp):
    @mlir.jit
    def copy_y(out, records):
        out[mlir.threadIdx.x] = records[mlir.threadIdx.x].y

    @mlir.jit
    def copy(out, numbers):
        out[mlir.threadIdx.x] = numbers[mlir.threadIdx.x].real

    packed, out = ab.kernel(copy_y), np.zeros(2)
    packed[1, 2](out, np.array([(1, 2), (3, 4)], [("x", "i2"), ("y", "f8")]))
    assert (out.tolist(), "packed records" in packed.why_not_batched) == ([2, 4], True)

    strided, reals = ab.kernel(copy), cp.arange(6, dtype=np.float32)
    strided[1, 2](out, cp.ndarray((2,), np.complex64, reals.data, strides=(12,)))
    assert (out.tolist(), "only Numba's own launch" in strided.why_not_batched) == ([0, 3], True)


@pytest.mark.parametrize("why", ["any number", "each value", "assembler", "not a constant"])
def test_other_mlir_kernels_go_through_its_own_launch(mlir, ran, why):
    literally = importlib.import_module("numba_cuda_mlir.numba_cuda.misc.special").literally

    def variadic(out, *values):
        out[0] = values[0]

    def literal(out, value):
        out[0] = literally(value)

    def plain(out, value):
        out[0] = value

    def sized(out, value):
        out[0] = mlir.shared.array(value, np.float32).size

    functions = {"any number": variadic, "each value": literal, "assembler": plain, "not a constant": sized}
    options = {"ptxas_options": "--fmad=false"} if why == "assembler" else {}
    kernel, out = ab.kernel(mlir.jit(**options)(functions[why])), ab.zeros(1)
    kernel[1, 1, None, 64](out, 7)
    assert (out.numpy()[0], ran().launches) == (7, 0)
    assert why in kernel.why_not_batched


def test_launches_share_an_input_with_no_mark(cuda, ran):
    @cuda.jit
    def scale(source, to, factor):
        to[cuda.threadIdx.x] = factor * source[cuda.threadIdx.x]

    kernel, source, outs = ab.kernel(scale), ab.array(np.ones(4)), [ab.zeros(4) for _ in range(8)]
    assert kernel.effects is None
    ab.wait()
    with ab.concurrent():
        for factor, out in enumerate(outs):
            kernel[1, 4](source, out, factor)
    assert (outs[7].numpy().tolist(), ran().batched_launches) == ([7] * 4, 8)
    assert kernel.effects.arguments == ["read", "written", "value"]
