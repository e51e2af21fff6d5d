"""Records more/ on a GPU: programs with one cause each, beside their fixed twins. Needs PyTorch, CuPy and cuda.core.

They differ from those in causes/ in library, size and number of streams. Usage: record.py FOLDER
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import cupy as cp
import torch
from cuda.bindings import driver
from cuda.core import Program, ProgramOptions
from torch.profiler import ProfilerActivity, profile

SOURCE = """extern "C" __global__ void work(int rounds) {
  float x = threadIdx.x;
  for (int i = 0; i < rounds; ++i) x = x * 0.999f + 1;
  if (x == 0) __trap();
}"""
raw = cp.RawKernel(SOURCE, "work")


def work(rounds, blocks=6, threads=64):
    raw((blocks,), (threads,), (cp.int32(rounds),))


def host_sync(fixed):
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(7)]

    def run():
        for stream in streams * 5:
            with stream:
                work(120_000)
                if not fixed:
                    stream.record().synchronize()

    return run


def pageable_copy(fixed):
    streams = [torch.cuda.Stream() for _ in range(3)]
    batches = [torch.rand(2_000_000, pin_memory=fixed) for _ in range(9)]
    buffers = [torch.empty(2_000_000, device="cuda") for _ in streams]

    def run():
        for number, batch in enumerate(batches):
            with torch.cuda.stream(streams[number % 3]):
                buffers[number % 3].copy_(batch, non_blocking=fixed)
                torch.cuda._sleep(1_500_000)

    return run


def event_wait(fixed):
    streams = [torch.cuda.Stream() for _ in range(3)]

    def run():
        for number in range(12):
            if not fixed:
                streams[number % 3].wait_stream(streams[(number - 1) % 3])
            with torch.cuda.stream(streams[number % 3]):
                torch.cuda._sleep(900_000)

    return run


def default_stream(fixed):
    streams = [cp.cuda.Stream(non_blocking=fixed) for _ in range(3)]
    small = cp.zeros(100)

    def run():
        for stream in streams * 4:
            with stream:
                work(200_000)
            small.fill(0)

    return run


def queue_aliasing(fixed):
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(20)]

    def run():
        for stream in streams * 5 if fixed else [stream for stream in streams for _ in range(5)]:
            with stream:
                work(500_000, blocks=2)

    return run


def starved(fixed):
    main, side = cp.cuda.Stream(non_blocking=True), torch.cuda.Stream(priority=-1 if fixed else 0)
    edge, message = torch.rand(4096, device="cuda"), torch.empty(4096, pin_memory=True)

    def run():
        for _ in range(4):
            with main:
                work(4000, blocks=100_000, threads=256)
            with torch.cuda.stream(side):
                message.copy_(edge * 2, non_blocking=True)
                torch.cuda._sleep(3_000_000)
            torch.cuda.synchronize()

    return run


def allocation(fixed):
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(5)]

    def run():
        for stream in streams * 2:
            block = None if fixed else cp.cuda.runtime.malloc(8 << 20)
            with stream:
                work(600_000)
            if block:
                cp.cuda.runtime.free(block)

    return run


def separate_contexts(fixed, rounds=150_000, repeats=6):
    image = Program(SOURCE, "c++", ProgramOptions(arch="sm_" + cp.cuda.Device().compute_capability)).compile("cubin")
    primary, lanes = driver.cuCtxGetCurrent()[1], []
    for _ in range(3):
        context = primary if fixed else driver.cuCtxCreate(None, 0, 0)[1]
        function = driver.cuModuleGetFunction(driver.cuModuleLoadData(image.code)[1], b"work")[1]
        lanes.append((context, function, driver.cuStreamCreate(1)[1]))
        driver.cuCtxSetCurrent(primary)
    argument = cp.asnumpy(cp.array([rounds], cp.int32))
    arguments = cp.asnumpy(cp.array([argument.ctypes.data], cp.uint64))

    def run():
        for context, function, stream in lanes * repeats:
            driver.cuCtxSetCurrent(context)
            (status,) = driver.cuLaunchKernel(function, 4, 1, 1, 64, 1, 1, 0, stream, arguments.ctypes.data, 0)
            assert status == driver.CUresult.CUDA_SUCCESS, argument
        for _, _, stream in lanes:
            driver.cuStreamSynchronize(stream)
        driver.cuCtxSetCurrent(primary)

    return run


def separate_contexts__long(fixed):
    return separate_contexts(fixed, rounds=4_000_000, repeats=2)


def record(run, path):
    with tempfile.TemporaryDirectory() as folder:
        # The first time, the program and the profiler both warm up.
        for _ in range(2):
            with profile(activities=[ProfilerActivity.CUDA]) as profiler:
                run()
                torch.cuda.synchronize()
        profiler.export_chrome_trace(f"{folder}/trace.json")
        trace = json.loads(Path(folder, "trace.json").read_text())
    kept = {key: trace[key] for key in ("deviceProperties", "traceEvents")}
    path.write_bytes(gzip.compress(json.dumps(kept).encode(), mtime=0))


for program in (
    host_sync,
    pageable_copy,
    event_wait,
    default_stream,
    queue_aliasing,
    starved,
    allocation,
    separate_contexts,
    separate_contexts__long,
):
    name = program.__name__.replace("__", ".").replace("_", "-")
    for fixed in (False, True):
        record(program(fixed), Path(sys.argv[1], f"{name}{'.fixed' if fixed else ''}.json.gz"))
