// Kernels read managed memory that the host has filled, and fault on each page. The fix prefetches it.

#include <algorithm>

#include "timing.cuh"

__global__ void twice(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

int main(int count, char** arguments) {
  constexpr std::size_t values = 8 << 20;
  std::vector<float*> arrays(9);
  for (float*& x : arrays) {
    cudaMallocManaged(&x, values * sizeof(float));
    std::fill_n(x, values, 1);
  }
  twice<<<values / 256, 256>>>(arrays.back());
  arrays.pop_back();

  const Stopwatch stopwatch;
  for (float* x : arrays) {
    if (is_fixed(count, arguments))
      cudaMemPrefetchAsync(x, values * sizeof(float), {cudaMemLocationTypeDevice, 0}, 0);
    twice<<<values / 256, 256>>>(x);  // here
  }
  return stopwatch.finish();
}
