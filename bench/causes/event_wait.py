"""CuPy: each stream waits for the last one's event, though they share no data. The fix drops the waits."""

import cupy as cp
from timing import FIXED, SOURCE, print_milliseconds

work = cp.RawKernel(SOURCE, "work")
streams = [cp.cuda.Stream(non_blocking=True) for _ in range(4)]
work((1,), (32,), (cp.int32(1),))


def run():
    for number in range(40):
        stream = streams[number % 4]
        if not FIXED:
            stream.wait_event(streams[(number - 1) % 4].record())  # here
        work((4,), (64,), (cp.int32(500_000),), stream=stream)  # here


print_milliseconds(run, cp.cuda.runtime.deviceSynchronize)
