import numpy as np

import abreast as ab

SOURCE = """
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void multiply(const half* a, const half* b, float* c) {
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, b, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
}"""


def test_a_kernel_with_mma_h_multiplies(gpu):
    a, b = np.random.default_rng(1).integers(-8, 8, (2, 16, 16)).astype(np.float16)
    c = ab.zeros((16, 16), np.float32)
    ab.kernel(SOURCE)[1, 32](ab.array(a), ab.array(b), c)
    assert c.numpy().tolist() == (a @ b).tolist()
