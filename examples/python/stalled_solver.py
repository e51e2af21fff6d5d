"""Four independent PyTorch solvers, each on its own stream, that gain nothing from it. `abreast explain` says why.

Usage: stalled_solver.py TRACE [--fixed]
"""

import sys

import torch
from torch.profiler import ProfilerActivity, profile

streams = [torch.cuda.Stream() for _ in range(4)]
fields = [torch.rand(6000, 64, device="cuda") for _ in streams]
checks_each_step = "--fixed" not in sys.argv


def relax(field):
    return torch.cumsum(field, 0) / len(field)


def residual(field):
    return field[-1, 0].item()


def solve():
    for _ in range(4):
        for number, stream in enumerate(streams):
            with torch.cuda.stream(stream):
                fields[number] = relax(fields[number])
                if checks_each_step and residual(fields[number]) < 0:
                    return


torch.cuda.synchronize()
solve()  # warms up
torch.cuda.synchronize()
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], with_stack=True) as profiler:
    solve()
    torch.cuda.synchronize()
profiler.export_chrome_trace(sys.argv[1])
