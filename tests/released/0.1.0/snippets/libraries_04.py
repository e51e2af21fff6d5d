import torch

models = [torch.nn.Linear(8, 2).cuda() for _ in range(4)]
x = torch.zeros(1, 8, device="cuda")
with torch.no_grad(), ab.record() as plan:
    tasks = [ab.task(lambda stream, model=model: model(x), reads=[x], capture=True) for model in models]

x.normal_()  # a plan's input changes in place
plan.run()
assert torch.equal(tasks[0].result(), models[0](x))
