import ctypes
import enum
import time

import numpy as np
import pytest

import abreast as ab


def ones(size=4):
    return np.ones(size, np.float32)


def test_a_scope_batches(k, ran):
    add = ab.kernel("__global__ void add(float* d, int n) { d[threadIdx.x] += n; }")
    data = [ab.array(ones()) for _ in range(64)]
    ab.wait()
    ran()
    with ab.concurrent():
        for step in range(100):
            for array in data:
                add[1, 4](array, step)
        assert ran().batches == 0
    assert all(array.numpy().tolist() == [4951] * 4 for array in data)
    counted = ran()
    assert (counted.batches, counted.batched_launches, counted.launches) == (100, 6400, 0)


class Colour(enum.IntEnum):
    RED = 3


@pytest.mark.parametrize(
    "numbers",
    [
        (-128, 2**32 - 1, 2**64 - 2048, 1, True),
        (np.int64(-1), Colour.RED, np.uint8(7), np.float64(0.5), np.True_),
        (ctypes.c_byte(1), 0, 0, np.float16(-0.3), 0),
    ],
)
def test_numbers_convert(k, numbers):
    out = np.zeros(5)
    k.store_numbers[1, 1](out, *numbers)
    assert out.tolist() == [float(getattr(number, "value", number)) for number in numbers]


@pytest.mark.parametrize(
    ("position", "number", "message"),
    [
        (0, 128, "does not fit"),
        (1, -1, "does not fit"),
        (1, 1.0, "Pass an integer"),
        (2, 2**64, "64 bits"),
        (3, 1e39, "does not fit"),
        (3, 1j, "Pass a number"),
        (4, 2, "does not fit"),
        (0, "1", "is a str"),
        (0, None, "Pass a number"),
    ],
)
def test_numbers_that_do_not_fit_are_refused(k, position, number, message):
    numbers = [0] * 5
    numbers[position] = number
    with pytest.raises(ab.ArgumentError, match=f"store_numbers: argument {position + 2} .*{message}"):
        k.store_numbers[1, 1](ab.empty(5), *numbers)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_kernels_file_may_be_as_windows_saves_it(tmp_path, encoding):
    text = '\ufeff#define BYTES \\\r\n  sizeof("é🚀")\r\n__global__ void size(int* out) { *out = BYTES; }\r\n'
    (tmp_path / "size.cu").write_bytes(text.encode(encoding))
    out = np.zeros(1, np.int32)
    ab.kernel(tmp_path / "size.cu")[1, 1](out)
    assert out[0] == 7


def test_halves_and_complex_numbers_convert_on_a_gpu(gpu):
    store = ab.kernel("""
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        __global__ void store(__half* a, float* b, __half h, __nv_bfloat16 f) { *a = h; *b = f; }""")
    half, wide = np.zeros(1, np.float16), np.zeros(1, np.float32)
    for number in (0, -1, 0.1, 6e-8, 2.9e-8, 2049, 2051, 65519, float("inf")):
        store[1, 1](half, wide, number, 1 + 3 / 256)
        assert half.tobytes() == np.float16(number).tobytes()
        assert wide[0] == 1 + 4 / 256
    with pytest.raises(ab.ArgumentError, match="does not fit"):
        store[1, 1](half, wide, 65520, 0)


@pytest.mark.parametrize(
    "pair", [1 + 2j, np.complex64(1 + 2j), np.array([1, 2], np.float32), np.array([1, 2], np.float32).tobytes()]
)
def test_a_pair_of_floats_is_passed_by_value(k, pair):
    out = ab.zeros(2, np.float32)
    with ab.concurrent():
        k.store_pair[1, 1](out, pair)
    assert out.numpy().tolist() == [1, 2]


def test_a_struct_reaches_the_memory_that_it_declares(k):
    class Target(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("amount", ctypes.c_float))

    data = ab.array(ones())
    record = np.array((data.ptr, 10), np.dtype([("data", "u8"), ("amount", "f4")], align=True))
    for target in (Target(data.ptr, 10), record, record[()]):
        k.add_to_target[1, 4](target, writes=data)
    k.add_to_target[1, 4](record, writes=(each for each in [data]))
    assert data.numpy().tolist() == [41] * 4


def test_an_address_is_ordered_as_its_allocation(k):
    data = ab.array(ones(8))
    ab.host_task(lambda: time.sleep(0.02) or ab.zero(data), writes=data)
    k.add[1, 2](data.ptr + 4, 5)
    k.add[1, 2](np.intp(data.ptr) + 8, 1)
    assert data.numpy()[:5].tolist() == [0, 5, 6, 1, 0]


def test_grids_and_blocks_have_up_to_three_sizes(k):
    out = np.zeros(2, np.int32)
    k.shape[(2, 3), [1, np.int32(2), 3]](out, shared_bytes=4, name="probe")
    assert out.tolist() == [231, 123]


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (lambda add, a: add[1, 4](a), r"takes 2 arguments \(float\*, float\), but was given 1"),
        (lambda add, a: add[1, 4](3, 1), "Pass a float32 array"),
        (lambda add, a: add[1, 4]([1.0], 1), "is a list.*ab.array"),
        (lambda add, a: add[1, 4](a, a), "Pass a number"),
        (lambda add, a: add[1, 4](a, ones()), "takes no pointer there"),
        (lambda add, a: add[4 / 2, 1], "Divide with //"),
        (lambda add, a: add[1, (1, 1, 1, 1)], "one to three"),
        (lambda add, a: add[1], r"kernel\[grid, block, stream, shared_bytes\]"),
        (lambda add, a: add[-1, 4], "-1 cannot be"),
        (lambda add, a: add[1, 4096](a, 1), "too large"),
        (lambda add, a: add(a, 1), r"kernel\[grid, block\]"),
        (lambda add, a: add[1, 4](a, 1, stream=0), "stream=0 is not understood"),
        (lambda add, a: add[1, 4](a, 1, shared_bytes=-1), "0 or more"),
        (lambda add, a: add[1, 4](a, 1, reads=[0]), r"reads\[0\] is not an array"),
        (lambda add, a: add[1, 4](a, 1, writes=[ones()]), "ab.pinned"),
        (lambda add, a: add.symbol("missing"), "It has: weights, calls"),
        (lambda add, a: ab.kernel(print), "builtin_function_or_method"),
        (lambda add, a: ab.kernel("missing.cu"), "Cannot read kernel source from missing.cu"),
        (lambda add, a: ab.kernel("", reads=[-1]), "from 0"),
    ],
)
def test_mistakes_are_named_and_submit_nothing(k, launch, message):
    array = ab.array(ones())
    with pytest.raises(ab.ArgumentError, match=message):
        launch(k.add, array)
    assert array.numpy().tolist() == [1] * 4


def test_the_wrong_dtype_comes_with_its_fix(k):
    with pytest.raises(TypeError) as raised:
        k.add[1, 4](np.ones(4), 1)
    assert (
        str(raised.value)
        == 'add: argument 1 is a float64 array, but the kernel takes float*. Convert it with astype("float32").'
    )


def test_a_compile_error_has_the_users_line(tmp_path):
    path = tmp_path / "broken kernel.cu"
    path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n__global__ void f() {\r\n  missing(); // caf\xe9\r\n}\r\n")
    with pytest.raises(ab.CompileError, match=r"broken kernel\.cu[(:]3"):
        ab.kernel(str(path))


def test_templates_take_a_name_and_options():
    source = "__device__ int last; template <int n> __global__ void set(int* d) { d[0] = last; last = n * K; }"
    three, four = ab.kernels(source, ["set<3>", "set<4>"], options=["-DK=2"])
    out = np.zeros(1, np.int32)
    three[1, 1](out)
    four[1, 1](out)
    assert out[0] == 6


def test_a_variable_is_an_array_of_its_own_type(k):
    weights, calls = k.weigh.symbol("weights"), k.weigh.symbol("calls")
    assert (weights.dtype, weights.shape, calls.dtype) == (np.float32, (4,), np.int32)
    ab.copy(weights, np.array([[1, 2], [3, 4]], np.float32))
    calls[...] = 10
    data = ones()
    k.weigh[1, 4](data)
    assert data.tolist() == [1, 2, 3, 4]
    assert calls.numpy().tolist() == [14]
    assert k.weigh.symbol("calls", np.uint8).size == 4


def test_a_numpy_array_is_back_when_the_call_returns(k):
    whole = np.arange(8, dtype=np.float32)
    frozen = ones()
    frozen.flags.writeable = False
    k.add_from[1, 4](whole[::2], whole[1::2])
    k.add_from[1, 4](whole[:4], frozen)
    k.add_from_mutable[1, 4](whole[4:], ab.read(frozen))
    k.add_from_mutable[1, 4](whole[4:], whole[4:])
    assert whole.tolist() == [2, 2, 6, 4, 20, 12, 28, 16]
    k.mix[1, 1](np.zeros(0, np.uint32), 0, None, 0, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: (np.broadcast_to(x[0], 4), x), "argument 1 is read-only"),
        (lambda x: (x[:4], x[2:]), "argument 2 overlaps"),
        (lambda x: (x.reshape(2, 4).T, ones()), "Fortran order"),
    ],
)
def test_numpy_arrays_that_cannot_be_right_are_refused(k, arguments, message):
    with pytest.raises(ab.ArgumentError, match=message):
        k.add_from[1, 4](*arguments(ones(8)))


@pytest.mark.parametrize("scope", [ab.concurrent, ab.record])
def test_a_numpy_array_is_refused_in_a_scope_or_a_plan(k, scope):
    with scope(), pytest.raises(ab.ArgumentError, match=r"add: argument 1 .* ab\.array\(x\)"):
        k.add[1, 4](ones(), 1)
