import numpy as np

import abreast as ab

X = np.random.default_rng(5).standard_normal((3000, 130)) + 100


def test_each_librarys_array_gives_a_result_on_the_device(cp, torch, cuda):
    for columns in slice(0, 12, 2), slice(None):
        expected = np.cov(X[:, columns].T)
        for given, kind, read in [
            (cp.asarray(X)[:, columns], cp.ndarray, cp.asnumpy),
            (cp.asfortranarray(cp.asarray(X))[:, columns], cp.ndarray, cp.asnumpy),
            (torch.tensor(X).cuda()[:, columns], torch.Tensor, torch.Tensor.cpu),
            (cuda.to_device(X)[:, columns], ab.Array, np.asarray),
        ]:
            result = ab.cov(given, rowvar=False)
            assert isinstance(result, kind)
            np.testing.assert_allclose(read(result), expected, atol=1e-12)
    assert ab.corrcoef(torch.tensor([1.0, 2, 4], dtype=torch.bfloat16).cuda()).item() == 1


def test_pycudas_array(pycuda):
    np.testing.assert_allclose(ab.cov(pycuda.gpuarray.to_gpu(X).T).numpy(), np.cov(X.T), atol=1e-12)


def test_more_than_2_to_the_31_values(cp):
    rows = cp.zeros((2**31 + 2**10, 2), cp.int8)
    rows[2**30 + 2**9 :] = cp.array([2, -4], cp.int8)
    for table in rows, rows.reshape(-1, 128):
        result = ab.cov(table, rowvar=False, bias=True)
        np.testing.assert_allclose(result[:2, :2].get(), [[1, -2], [-2, 4]], 1e-12)


def test_host_data_streams_through_little_of_the_gpu(cp):
    free = [cp.cuda.runtime.memGetInfo()[0]]
    rows = np.broadcast_to(np.arange(2**21, dtype=np.float32)[:, None] % 2, (2**21, 1024))
    result = ab.cov(rows, rowvar=False, bias=True, progress=lambda _: free.append(cp.cuda.runtime.memGetInfo()[0]))
    np.testing.assert_allclose(result, 0.25, 1e-12)
    assert free[0] - min(free) < 1e9
