import gc
import threading
import time
import weakref

import numpy as np
import pytest

import abreast as ab

RECORD = np.dtype([("x", "f4"), ("n", "i2")], align=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16", "M8[s]", RECORD])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3), (3, 4)])
def test_values_come_back_as_they_went(dtype, shape):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    array = ab.array(values)
    assert (array.shape, array.dtype, array.ndim, array.size, array.nbytes) == (
        values.shape,
        values.dtype,
        values.ndim,
        values.size,
        values.nbytes,
    )
    np.testing.assert_array_equal(array.numpy(), values, strict=True)
    np.testing.assert_array_equal(ab.array(array), values, strict=True)
    np.testing.assert_array_equal(ab.zeros(shape, dtype).numpy(), np.zeros(shape, dtype), strict=True)


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[::-1, ::2], lambda x: x.astype(">i4"), lambda x: x.tolist()]
)
def test_any_layout_on_the_host_is_uploaded_by_its_values(view):
    values = view(np.arange(12).reshape(3, 4))
    np.testing.assert_array_equal(ab.array(values).numpy(), values)


def test_a_large_array_comes_back_and_its_source_may_change():
    values = np.arange(3_000_000)
    array = ab.array(values)
    values[:] = 0
    np.testing.assert_array_equal(array.numpy(), np.arange(3_000_000))


@pytest.mark.parametrize(
    "index",
    [
        1,
        -1,
        np.int8(2),
        np.s_[1:],
        np.s_[-2:99],
        np.s_[3:1],
        np.s_[1, 2],
        np.s_[1, 1:3],
        np.s_[1:3, :],
        ...,
        (),
        np.s_[1, ...],
    ],
)
def test_parts_are_numpys(index):
    values = np.arange(60).reshape(4, 5, 3)
    array = ab.array(values)
    np.testing.assert_array_equal(array[index].numpy(), values[index], strict=True)
    array[index] = values[index] = -7
    np.testing.assert_array_equal(array.numpy(), values)


@pytest.mark.parametrize("index", [np.s_[::2], np.s_[:, 1], np.s_[..., 1], [0, 1], None, True, 1.0])
def test_parts_with_gaps_are_refused(index):
    with pytest.raises(ab.ArgumentError, match="contiguous"):
        ab.zeros((4, 4))[index]


def test_an_index_out_of_range_ends_an_iteration():
    array = ab.array([[1, 2], [3, 4]])
    assert [row.numpy().tolist() for row in array] == [[1, 2], [3, 4]]
    with pytest.raises(IndexError, match="-3 is out of range"):
        array[-3]
    with pytest.raises(IndexError, match="more indices"):
        array[0, 0, 0]


def test_reshape_and_view_share_the_memory():
    array = ab.zeros(6, np.float32)
    array.reshape(-1, 2)[1].view(np.uint32)[...] = 0x3F800000
    assert array.numpy().tolist() == [0, 0, 1, 1, 0, 0]
    with pytest.raises(ab.ArgumentError, match="6 elements"):
        array.reshape(4, -1)
    with pytest.raises(ab.ArgumentError, match="20 bytes"):
        array[:5].view(np.float64)


def test_a_pinned_array_gives_a_view_that_keeps_it(k):
    pinned = ab.pinned(4, np.float32)
    view = pinned.numpy()
    view[:] = 2
    k.add[1, 4](pinned, 1)
    assert np.shares_memory(pinned.numpy(), view)
    assert not np.shares_memory(np.array(pinned, copy=True), view)
    watch = weakref.ref(pinned)
    del pinned
    gc.collect()
    assert watch() is not None
    assert view.tolist() == [3] * 4


def test_a_view_of_a_pinned_array_is_ordered_when_it_comes_back():
    pinned, out, go = ab.pinned(4), ab.empty(2), threading.Event()
    view = pinned.numpy()
    view[:] = 0
    ab.host_task(lambda: time.sleep(0.02) or view[:2].fill(7), writes=pinned[:2])
    ab.host_task(go.wait, writes=pinned[2:])
    ab.copy(out, view[1::-1])
    go.set()
    assert out.numpy().tolist() == [7, 7]


def test_numbers_are_rounded_to_bfloat16():
    array = ab.array([1.5, 1 + 3 / 256, float("nan"), 0], "bfloat16")
    array[3] = -2
    assert ab.array(array).view(np.uint16).numpy().tolist() == [0x3FC0, 0x3F82, 0x7FC0, 0xC000]


def test_copies_go_every_way():
    one, other = ab.empty((2, 2), np.int32), ab.pinned(4, np.int32)
    ab.copy(one, [[1, 2], [3, 4]])
    ab.copy(other, one)
    ab.zero(one[0])
    host = np.zeros((2, 4), np.int32)
    assert ab.copy(host[:, ::2], one).done
    ab.copy(host[0], other)
    assert host.tolist() == [[1, 2, 3, 4], [3, 0, 4, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: ab.copy(a, np.zeros(4)), r'astype\("float32"\)'),
        (lambda a: ab.copy(a, a.view(np.int32)), "holds float32"),
        (lambda a: ab.copy(a, np.zeros(3, np.float32)), r"shape \(4,\)"),
        (lambda a: ab.copy(a.reshape(1, 4), np.zeros((4, 1), np.float32)), "shape"),
        (lambda a: ab.copy(a[:3], a[1:]), "overlap"),
        (lambda a: ab.copy(np.broadcast_to(np.float32(0), 4), a), "read-only"),
        (lambda a: ab.copy([0] * 4, a), "must be an array"),
        (lambda a: ab.copy(a.view(np.int32), [1.5] * 4), "fractions"),
        (lambda a: ab.array([None]), "object cannot be on a device"),
        (lambda a: ab.array(a, np.int8), "holds int8"),
        (lambda a: ab.asarray(np.zeros(4)), "Use ab.array"),
        (lambda a: ab.empty(-1), "negative"),
        (lambda a: ab.empty(2.5), "not a float"),
        (lambda a: ab.pinned(np.zeros(4)), "use ab.array"),
        (lambda a: ab.empty(4, "real"), "not a type"),
        (lambda a: ab.wait("a"), "not a str"),
        (lambda a: ab.Runtime("gpu"), "Use cuda"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ab.ArgumentError, match=message):
        call(ab.zeros(4, np.float32))


@pytest.mark.parametrize("shape", [1 << 46, (1 << 40, 1 << 40), 1 << 80])
def test_too_much_memory_is_a_memory_error(shape):
    with pytest.raises(MemoryError):
        ab.empty(shape)


def test_an_array_on_the_cpu_device_goes_out_by_dlpack():
    cpu = ab.Runtime("cpu")
    array = cpu.zeros((2, 2), np.float32)
    view = np.from_dlpack(array)
    cpu.kernel("__global__ void one(float* d) { d[threadIdx.x] = 1; }")[1, 4](array)
    assert view.ctypes.data == array.ptr
    assert view.tolist() == [[1, 1], [1, 1]]
    ab.asarray(array[0])  # only a part, so the view stays ordered
    cpu.host_task(lambda: time.sleep(0.02) or ab.zero(array[1]), writes=array[1])
    assert view.tolist() == [[1, 1], [0, 0]]
    with ab.record(), pytest.raises(ab.StateError, match="only be recorded"):
        array.__dlpack__(copy=True)
    assert not hasattr(array, "__cuda_array_interface__")


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32, "bfloat16", np.complex64])
@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_element_is_its_value(dtype, shape):
    flag = ab.zeros(shape, dtype)
    assert (bool(flag), flag == 0, flag != 0, flag == np.int32(0), complex(flag)) == (False, True, False, True, 0)
    flag[...] = 1
    assert (bool(flag), flag == 0, flag == 1.0, flag == np.True_, complex(flag)) == (True, False, True, True, 1)
    if dtype is not np.complex64:
        assert (int(flag), float(flag), flag < 2, flag >= 1.5, 0 < flag <= 1) == (1, 1, True, False, True)


def test_an_element_waits_for_its_writer(k):
    data = ab.zeros(4, np.float32)
    with ab.concurrent():
        k.add[1, 2](data, 2.5)
        assert data[3] < data[0] == 2.5
    assert (data[0] == data[1], data[0] != data[1], data[0] == data[3]) == (True, False, False)
    assert 2.5 in data
    assert 1 not in data
    assert "abc"[ab.array([0, 2])[1]] == "c"
    with pytest.raises(ab.ArgumentError, match="integer array"):
        range(data[0])
    with ab.record(), pytest.raises(ab.StateError, match="only recorded"):
        bool(k.add[1, 2](data, 1) and data[0])


def test_several_elements_are_no_number_and_arrays_stay_hashable():
    many, one, other = ab.zeros(2), ab.zeros(1), ab.zeros(1)
    for use in (float, int, lambda x: x < 1):
        with pytest.raises(ab.ArgumentError, match="2 elements is not a number"):
            use(many)
    with pytest.warns(RuntimeWarning, match="true whatever it holds"):
        assert many
    with pytest.warns(RuntimeWarning, match="equals no number"):
        assert [0, many].index(many) == 1
    assert not ab.zeros(0)
    assert {many: 0, one: 1, other: 2}[other] == [None, many, one, other].index(one) == 2


def test_masked_values_are_refused_wherever_they_would_be_lost(k):
    masked, data = np.ma.masked_greater(np.arange(4, dtype=np.float32), 2), ab.zeros(4, np.float32)
    uses = [ab.array, lambda x: ab.copy(data, x), lambda x: ab.copy(x, data), lambda x: k.add[1, 4](x, 1)]
    for use in [*uses, lambda x: data.__setitem__(..., x)]:
        with pytest.raises(ab.ArgumentError, match="masked values"):
            use(masked)
    for nested in ([masked], [[1, 2, 3, np.ma.masked]], ([masked],)):
        for use in (ab.array, lambda x: ab.copy(data, x), lambda x: data.__setitem__(..., x)):
            with pytest.raises(ab.ArgumentError, match="masked values"):
                use(nested)
    assert ab.array(np.ma.masked_greater([1, 2], 5)).numpy().tolist() == [1, 2]
