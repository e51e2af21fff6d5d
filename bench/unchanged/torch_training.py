"""Eager training of a small convolutional model, with Adam."""

import torch
from torch import nn

from program import measure

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(), nn.Linear(288, 4)).cuda()
optimiser = torch.optim.Adam(model.parameters())
x = torch.randn(16, 3, 8, 8, device="cuda")


def step(_):
    optimiser.zero_grad()
    model(x).square().mean().backward()
    optimiser.step()


measure(step, 800, lambda: model[0].weight.detach().cpu().numpy())
