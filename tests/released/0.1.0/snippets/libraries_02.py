from numba import cuda


@ab.kernel
@cuda.jit
def fill(table, value):
    table[cuda.grid(2)] = value


table = cuda.device_array((2, 3))
fill[1, (2, 3)](table, 7)
assert table.copy_to_host()[1, 2] == 7
