"""PyTorch: CUDA_LAUNCH_BLOCKING was left on after debugging. The fix turns it off."""

import os

import torch
from timing import FIXED, print_milliseconds

os.environ["CUDA_LAUNCH_BLOCKING"] = "0" if FIXED else "1"
streams = [torch.cuda.Stream() for _ in range(4)]
torch.cuda._sleep(1)


def run():
    for stream in streams * 10:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(2_000_000)  # here


print_milliseconds(run, torch.cuda.synchronize)
