import collections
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
]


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
