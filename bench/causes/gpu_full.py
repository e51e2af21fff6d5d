"""PyTorch: each product fills the GPU. The usual fix, a stream for each, gains nothing."""

import torch
from timing import FIXED, print_milliseconds

streams = [torch.cuda.Stream() for _ in range(2 if FIXED else 1)]
vectors = [torch.rand(1 << 28, device="cuda") for _ in range(2)]
vectors[0].mul_(1.0001)


def run():
    for step in range(40):
        with torch.cuda.stream(streams[step % len(streams)]):
            vectors[step % 2].mul_(1.0001)  # here


print_milliseconds(run, torch.cuda.synchronize)
