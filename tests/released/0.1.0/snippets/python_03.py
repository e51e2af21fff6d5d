with ab.concurrent():  # holds launches back, to reorder and batch them
    tasks = [add[1, 1](y[i:][:1], x, 10) for i in range(4)]
ab.wait(tasks, y)  # with no argument: all that this thread has submitted
assert tasks[0].done

k, now, later = ab.param(1), ab.param(x), ab.param(y)
with ab.record() as plan:  # runs nothing
    add[1, 4](later, now, k)
for k.value in (1, 0.5):
    plan.run()
    now.value, later.value = later.value, now.value
assert now.value.numpy()[0] == 6.5
print(plan)  # lanes, batches, and the argument behind each wait
