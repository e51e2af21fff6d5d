"""PyTorch: the GPU idles while the CPU prepares each step. The fix prepares them beforehand."""

import torch
from timing import FIXED, print_milliseconds


def scale_for(step):
    return sum(number % (step + 2) for number in range(50_000))


x = torch.rand(1 << 26, device="cuda")
scales = [scale_for(step) for step in range(40)]
x.add_(1)


def run():
    for step in range(40):
        x.add_(scales[step] if FIXED else scale_for(step))  # here


print_milliseconds(run, torch.cuda.synchronize)
