add[1, 4](y, x, 2)
largest = ab.host_task(lambda: y.numpy().max(), reads=[y])
add[1, 4](y, x, 100)  # held until the host task has finished
assert largest.result() == 8
