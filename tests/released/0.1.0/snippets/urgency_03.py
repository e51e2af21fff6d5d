with ab.record(tune=True) as plan:
    add[1, 2](y[:2], x, 1)
    add[1, 2](y[2:], x, 1)
for _ in range(12):
    plan.run()
assert y.numpy()[0] == 12  # no task ran an extra time
assert "Tuning tried" in str(plan)
