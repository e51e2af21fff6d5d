"""Eager training of a small dense classifier on changing batches."""

import torch
from torch import nn

from program import measure

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)).cuda()
optimiser = torch.optim.SGD(model.parameters(), 0.001)
batches = [(torch.randn(64, 256, device="cuda"), torch.randint(10, (64,), device="cuda")) for _ in range(50)]


def step(x, y):
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimiser.step()


measure(lambda n: step(*batches[n % 50]), 3000, lambda: model[0].weight.detach().cpu().numpy())
