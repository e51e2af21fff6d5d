"""Other libraries' arrays, through the protocols alone. These need no GPU."""

import sys
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import abreast as ab


def counting(size=8):
    return ab.array(np.arange(size, dtype=np.float32))


def test_it_is_not_copied_and_is_ordered_by_its_bytes(k, foreign):
    memory = counting()
    theirs = foreign(memory)
    with ab.concurrent():
        k.add[1, 8](theirs, 1)
        k.add_from[1, 4](memory[:4], memory[4:])
    assert memory.numpy().tolist() == [6, 8, 10, 12, 5, 6, 7, 8]
    assert ab.asarray(theirs).ptr == memory.ptr
    assert ab.array(theirs).ptr != memory.ptr


def test_a_temporary_lives_until_its_task_ends_and_goes_on_a_users_thread(k, foreign):
    gate = ab.pinned(1, np.int32)
    is_open = gate.numpy()
    is_open[0] = 0
    temporary = foreign(counting())
    dropped_on = []
    weakref.finalize(temporary, lambda: dropped_on.append(threading.get_ident()))
    with ab.concurrent():
        task = k.add_after_gate[1, 4](temporary, gate)
        del temporary
        assert not task.done
        assert not dropped_on
        is_open[0] = 1
    task.wait()
    assert dropped_on == [threading.get_ident()]


def test_a_loop_over_large_temporaries_does_not_keep_them_all(k, foreign):
    alive = weakref.WeakValueDictionary()
    for number in range(40):
        alive[number] = temporary = foreign(ab.zeros(1 << 21, np.float32))
        k.add[1, 4](temporary, 1)
        assert len(alive) < 10


def test_many_readers_of_one_array_cost_no_more_each(k, foreign):
    table, outs, add_from = foreign(counting()), ab.zeros((8000, 1), np.float32), k.add_from

    def seconds_a_launch(count):
        with ab.concurrent():
            start = time.thread_time()
            for row in range(count):
                add_from[1, 1](outs[row], table)
            elapsed = time.thread_time() - start
        ab.wait()
        return elapsed / count

    assert min(map(seconds_a_launch, [8000] * 3)) < 3 * min(map(seconds_a_launch, [500] * 3))


def test_a_plan_and_a_param_keep_it(k, foreign):
    first, second = counting(), counting()
    which, fixed = ab.param(foreign(first)), foreign(counting())
    with ab.record() as plan:
        k.add_from[1, 8](which, fixed)
    del fixed
    for _ in range(3):
        plan.run()
    which.value = foreign(second)
    plan.run()
    assert (first.numpy()[1], second.numpy()[1]) == (4, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shape": (4,), "strides": (8,)}, r"argument 1 is a strided view, of shape \(4\) with strides of \(8\)"),
        ({"typestr": "<i4"}, r'int32 array.*astype\("float32"\)'),
        ({"typestr": ">f4"}, "byte order"),
        ({"mask": object()}, "argument 1 has a mask"),
        ({"shape": (1 << 40,)}, "past the end"),
        ({"data": (8, False)}, "cannot reach"),
        ({"strides": (4, 4)}, "different lengths"),
    ],
)
def test_what_a_pointer_cannot_take_is_refused_by_name(k, foreign, changes, message):
    with pytest.raises(ab.ArgumentError, match=message):
        k.add[1, 4](foreign(counting(), **changes), 1)


def test_a_transposed_or_empty_one_is_taken(k, foreign):
    memory = counting()
    transposed = foreign(memory, shape=(4, 2), strides=(4, 16))
    k.add[1, 8](transposed, 1)
    assert memory.numpy()[-1] == 8
    k.mix[1, 1](foreign(ab.empty(0, np.uint32), data=(0, False)), 0, None, 0, 0)
    with pytest.raises(ab.ArgumentError, match="C-contiguous"):
        ab.asarray(transposed)


def test_a_read_only_one_is_only_read(k, foreign):
    memory, out = counting(), ab.zeros(8, np.float32)
    frozen = foreign(memory, data=(memory.ptr, True))
    k.add_from[1, 8](out, frozen)
    k.add_from_mutable[1, 8](out, ab.read(frozen))
    assert out.numpy()[1] == 2
    for write in (lambda x: k.add[1, 4](x, 1), ab.zero, lambda x: ab.copy(x, out), lambda x: ab.copy(x, out.numpy())):
        for given in (frozen, ab.asarray(frozen)):
            with pytest.raises(ab.ArgumentError, match="read-only"):
                write(given)


def test_a_declared_strided_view_covers_its_extent(k, foreign):
    memory = counting()
    reversed_odd = foreign(memory, shape=(4,), strides=(-8,), data=(memory.ptr + 28, False))
    go = threading.Event()
    with ab.concurrent():
        ab.host_task(go.wait, writes=reversed_odd)
        inside, outside = k.add[1, 1](memory[2:], 1), k.add[1, 1](memory[:1], 1)
        outside.wait()
        assert not inside.done
        go.set()


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_dlpack_alone_is_enough(k):
    memory = counting()
    k.add[1, 8](OnlyDlpack(memory), 1)
    assert memory.numpy()[0] == 1
    assert ab.array(OnlyDlpack(np.arange(3))).numpy().tolist() == [0, 1, 2]


def test_a_task_exports_only_what_it_declares():
    declared, other = counting(), counting()
    assert ab.task(lambda stream: declared.__dlpack__(), reads=[declared]).result() is not None
    with pytest.raises(ab.StateError, match="does not declare"):
        ab.task(lambda stream: other.__dlpack__(), reads=[declared]).result()


def test_an_export_raises_the_error_of_the_task_that_was_to_write_it():
    array = counting()
    ab.host_task(lambda: 1 / 0, writes=[array]).done  # noqa: B018
    with pytest.raises(ZeroDivisionError):
        array.__dlpack__()


def test_an_interface_that_cannot_name_a_stream_is_ordered_through_dlpack(k, foreign):
    memory, asked = counting(), []
    theirs = foreign(memory, version=2)
    theirs.__dlpack_device__ = memory.__dlpack_device__
    theirs.__dlpack__ = lambda stream, max_version: asked.append(stream)
    k.add[1, 8](theirs, 1)
    assert (asked, memory.numpy()[0]) == ([1], 1)
    theirs.__cuda_array_interface__ |= {"version": 3, "stream": None}
    k.add[1, 8](theirs, 1)
    assert asked == [1]


@pytest.fixture
def tensorflow(monkeypatch):
    """Its eager tensor as its source has it: no stream is taken, and nothing marks the capsule read-only."""

    class Tensor:
        def __init__(self, array):
            self.array, self.__dlpack_device__ = array, array.__dlpack_device__

        def __dlpack__(self, *, stream=None, max_version=None):
            if stream is not None:
                raise RuntimeError("no stream is taken")
            return self.array.__dlpack__()

        def __array__(self, dtype=None, copy=None):
            return self.array.numpy()

    monkeypatch.setitem(sys.modules, "tensorflow", SimpleNamespace(Tensor=Tensor))
    return sys.modules["tensorflow"]


def test_tensorflows_tensors_are_read_and_never_written(k, tensorflow):
    tensor, out = tensorflow.Tensor(counting()), ab.zeros(8, np.float32)
    k.add_from[1, 8](out, tensor)
    assert out.numpy()[7] == ab.array(tensor).numpy()[7] == 7
    for write in (lambda: k.add[1, 8](tensor, 1), lambda: ab.copy(tensor, out)):
        with pytest.raises(ab.ArgumentError, match="read-only"):
            write()


def test_a_bare_capsule_is_ready_for_tensorflow(k, tensorflow):
    data, gate = ab.zeros(4, np.float32), ab.pinned(1, np.int32)
    is_open = gate.numpy()
    is_open[0] = 0
    task = k.add_after_gate[1, 4](data, gate)
    threading.Timer(0.05, is_open.fill, [1]).start()
    data.__dlpack__()
    assert task.done


def test_a_contiguous_cupy_array_skips_its_reader_and_its_changes_are_seen(run_script):
    result = run_script(
        """
import sys, types

class Slots:
    __slots__ = ("ptr",)

class ndarray:
    __slots__ = ("__dict__", "data", "dtype", "size", "strides")
    reads = 0

    @property
    def shape(self):
        ndarray.reads += 1
        return (self.size,)

cupy, cuda, stream = types.ModuleType("cupy"), types.ModuleType("cupy.cuda"), types.SimpleNamespace(ptr=0)
cupy.ndarray, cupy.__version__, cuda.MemoryPointer = ndarray, "14.0.0", Slots
cuda.get_current_stream = lambda *device: stream
sys.modules.update({"cupy": cupy, "cupy.cuda": cuda})

host, array = np.zeros(3, np.int32), ndarray()
array.data, array.dtype, array.size, array.strides, array._c_contiguous = Slots(), host.dtype, 2, (4,), True
array.data.ptr = host.ctypes.data
add, reads = ab.kernel("__global__ void add(int* d) { d[threadIdx.x] += 1; }"), []

def launch():
    before = ndarray.reads
    add[1, 2](array)
    reads.append(ndarray.reads - before)

with ab.concurrent():
    launch(), launch()
    array.size = 3
    launch()
    array.data.ptr, array.size = host.ctypes.data + 4, 2
    launch(), launch()
    array._c_contiguous = False
    launch()
ab.wait()
print(reads, host.tolist())
""",
        ABREAST_DEVICE="cpu",
    )
    assert result.stdout == "[0, 0, 0, 0, 0, 1] [3, 6, 3]\n", result.stderr
