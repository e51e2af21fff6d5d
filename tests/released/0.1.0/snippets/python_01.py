table = ab.array(np.arange(12.0).reshape(3, 4))  # always a copy
table[0] = -1  # converted and broadcast
ab.copy(table[2, :2], table[1, 2:])
assert table.numpy()[:, 0].tolist() == [-1, 4, 6]

staging = ab.pinned(4, np.float32)
ab.copy(staging, x)
assert staging.numpy()[3] == 4  # waits, and gives a view
