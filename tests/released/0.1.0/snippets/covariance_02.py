import pickle

first, second = ab.Covariance(), ab.Covariance()
first.update([[1, 2], [2, 2]])  # a row for each observation, on the host or a device
second.update([[3, 8]])

first.merge(pickle.loads(pickle.dumps(second)))  # as from an MPI or Dask worker
assert first.count == 3 and np.allclose(first.mean, [2, 4])
assert np.allclose(first.cov(ddof=1), [[1, 3], [3, 12]])
