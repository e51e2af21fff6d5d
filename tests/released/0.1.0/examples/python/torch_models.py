"""PyTorch: eight small models on one input. Each is too small to fill the GPU, and launching is most of its time."""

import torch
from compare import compare
from torch import nn

import abreast as ab

torch.set_grad_enabled(False)
models = [
    nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(128, 128), nn.GELU()))).cuda() for _ in range(8)
]
x = torch.randn(16, 128, device="cuda")


def plain():
    return torch.stack([model(x) for model in models]).cpu()


with ab.record() as plan:
    tasks = [ab.task(lambda stream, model=model: model(x), reads=[x], capture=True) for model in models]


def with_abreast():
    plan.run()  # for a new input, copy it into x first
    return torch.stack([task.result() for task in tasks]).cpu()


compare(plain(), plain=plain, with_abreast=with_abreast)
