rows = np.random.default_rng(0).standard_normal((1000, 3)) + 10_000
matrix = ab.cov(rows, rowvar=False)  # each column is a variable
assert np.allclose(matrix, np.cov(rows, rowvar=False))
