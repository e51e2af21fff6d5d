"""CuPy: each kernel ends before the next is launched. The fix replays them as a graph."""

import cupy as cp
from timing import FIXED, SOURCE, print_milliseconds

work = cp.RawKernel(SOURCE, "work")
stream = cp.cuda.Stream(non_blocking=True)
rounds = (cp.int32(10),)
work((1,), (32,), rounds)


def run():
    for _ in range(5000):
        work((1,), (32,), rounds, stream=stream)  # here


if FIXED:
    stream.begin_capture()
    run()
    graph = stream.end_capture()
    graph.upload(stream)
print_milliseconds((lambda: graph.launch(stream)) if FIXED else run, cp.cuda.runtime.deviceSynchronize)
