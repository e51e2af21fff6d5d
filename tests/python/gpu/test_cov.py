from pathlib import Path

import numpy as np
import pytest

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


@pytest.mark.parametrize(("rows", "columns"), [(40_000_000, 16), (6_000_000, 256), (40_000, 2048)])
def test_rounding_does_not_build_up_over_many_like_terms(cp, rows, columns):
    low, high = 10_000.1, 10_001.3
    x = cp.full((rows, columns), low)
    x[::5] = high
    assert float(abs(ab.cov(x, rowvar=False, bias=True) / (0.16 * (high - low) ** 2) - 1).max()) < 1e-12


@pytest.mark.parametrize(("rows", "columns"), [(300_000_000, 1), (40_000_000, 16), (6_000_000, 256), (9000, 8800)])
def test_nor_does_it_in_float32(cp, monkeypatch, rows, columns):
    monkeypatch.setattr(ab._cov, "pretended_slowdown", 64)
    low, high = np.float32([10_000.1, 10_001.3])
    x = cp.full((rows, columns), low)
    x[::5] = high
    with ab.profile() as p:
        result = ab.cov(x, rowvar=False, bias=True, dtype="f4")
    assert "cov multiply_in_single" in {task.name for task in p.tasks}
    assert float(abs(result / (0.16 * float(high - low) ** 2) - 1).max()) < 1e-5


@pytest.mark.parametrize("architecture", [750, 800])
def test_older_gpus_instructions_give_the_same_products(gpu, architecture):
    folder = Path(__file__).parents[3] / "src/cov"
    source = (folder / "arithmetic.hpp").read_text() + (folder / "fused.cu").read_text()
    kernel = ab.kernel(source.replace("__CUDA_ARCH__", str(architecture)), "centre_and_multiply<double, 64>")
    x, parts, float64 = ab.array(X[:, :64].copy()), ab.zeros((65, 64)), 13
    columns = ab.array(np.array([[x.ptr + 8 * column, 8 * 64, float64] for column in range(64)]))
    near = ab.array(np.tile([100.0, 0], 64))
    arguments = parts, columns.ptr, 64, 0, len(X), len(X), 1, True, False, near.ptr
    kernel[1, 512](*arguments, shared_bytes=65536, reads=[x, columns, near])
    centred = X[:, :64] - 100
    np.testing.assert_allclose(np.triu(parts.numpy()[:64]), np.triu(centred.T @ centred), atol=1e-9)


def test_host_data_streams_through_little_of_the_gpu(cp):
    free = [cp.cuda.runtime.memGetInfo()[0]]
    rows = np.broadcast_to(np.arange(2**21, dtype=np.float32)[:, None] % 2, (2**21, 1024))
    result = ab.cov(rows, rowvar=False, bias=True, progress=lambda _: free.append(cp.cuda.runtime.memGetInfo()[0]))
    np.testing.assert_allclose(result, 0.25, 1e-12)
    assert free[0] - min(free) < 1e9
