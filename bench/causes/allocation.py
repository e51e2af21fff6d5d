"""CuPy: with its pool off, freeing each temporary waits for the GPU. The fix keeps the pool."""

import cupy as cp
from timing import FIXED, SOURCE, print_milliseconds

work = cp.RawKernel(SOURCE, "work")
streams = [cp.cuda.Stream(non_blocking=True) for _ in range(4)]
if not FIXED:
    cp.cuda.set_allocator(None)
cp.empty(1 << 20)
work((1,), (32,), (cp.int32(1),))


def run():
    for stream in streams * 6:
        scratch = cp.empty(1 << 20)
        work((4,), (64,), (cp.int32(2_000_000),), stream=stream)
        del scratch  # here


print_milliseconds(run, cp.cuda.runtime.deviceSynchronize)
