"""../unchanged/torch_classifier.py by PyTorch's recipe for capturing a whole step."""

import torch
from torch import nn

from program import measure

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)).cuda()
optimiser = torch.optim.SGD(model.parameters(), 0.001)
batches = [(torch.randn(64, 256, device="cuda"), torch.randint(10, (64,), device="cuda")) for _ in range(50)]
side, graph, inputs = torch.cuda.Stream(), torch.cuda.CUDAGraph(), [each.clone() for each in batches[0]]


def step(x, y):
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimiser.step()


def captured_step(n):
    if n == 0:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(*inputs)
        return torch.cuda.current_stream().wait_stream(side)
    if n == 1:
        with torch.cuda.graph(graph):
            step(*inputs)
    for static, fresh in zip(inputs, batches[n % 50], strict=True):
        static.copy_(fresh)
    return graph.replay()


measure(captured_step, 3000, lambda: model[0].weight.detach().cpu().numpy())
