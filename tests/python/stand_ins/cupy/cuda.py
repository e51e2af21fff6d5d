import contextlib
import ctypes as c
import threading
import weakref
from types import SimpleNamespace

from .driver import call, new_handle, word

_local = threading.local()


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else new_handle("cuStreamCreate", c.c_uint(non_blocking))

    @classmethod
    def from_external(cls, stream):
        adopted = cls(null=True)
        adopted.ptr = stream.__cuda_stream__()[1]
        return adopted

    def __enter__(self):
        self._outer, _local.stream = get_current_stream(), self
        return self

    def __exit__(self, *error):
        _local.stream = self._outer

    def record(self):
        event = Event()
        event.record(self)
        return event

    def wait_event(self, event):
        call("cuStreamWaitEvent", word(self.ptr), word(event.ptr), c.c_uint(0))

    def synchronize(self):
        call("cuStreamSynchronize", word(self.ptr))

    def is_capturing(self):
        return False


Stream.null = Stream(null=True)


def get_current_stream(device=-1):
    return getattr(_local, "stream", Stream.null)


class Event:
    def __init__(self):
        self.ptr = new_handle("cuEventCreate", c.c_uint(0))

    def record(self, stream=None):
        call("cuEventRecord", word(self.ptr), word((stream or get_current_stream()).ptr))


class Memory:
    def __init__(self, size):
        self.ptr = new_handle("cuMemAlloc", word(size + 256))
        weakref.finalize(self, call, "cuMemFree", word(self.ptr)).atexit = False


class MemoryPointer:
    device_id = 0

    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


def unpooled(size):
    memory = Memory(size)
    return MemoryPointer(memory, -memory.ptr % 256)


class _Chunk:
    def __init__(self, block):
        self.ptr, self.block = block.ptr + -block.ptr % 256, block


class MemoryPool:
    """It gives out the block that was freed last, as CuPy's does, so a temporary that is not kept is soon reused."""

    def __init__(self, allocator=unpooled):
        self._allocator, self._free = allocator, {}

    def free_bytes(self):
        return sum(size * len(blocks) for (size, _), blocks in self._free.items())

    def free_all_blocks(self):
        self._free.clear()

    def malloc(self, size):
        free = self._free.setdefault((size, get_current_stream().ptr), [])
        chunk = _Chunk(free.pop() if free else self._allocator(size))
        weakref.finalize(chunk, free.append, chunk.block).atexit = False
        return MemoryPointer(chunk, 0)


default_pool = MemoryPool()
runtime = SimpleNamespace(memGetInfo=lambda: (256 << 20, 256 << 20))


def alloc(size):
    return getattr(_local, "allocator", default_pool.malloc)(size)


@contextlib.contextmanager
def using_allocator(allocator):
    outer, _local.allocator = getattr(_local, "allocator", default_pool.malloc), allocator
    try:
        yield
    finally:
        _local.allocator = outer
