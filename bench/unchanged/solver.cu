// Damped Richardson iteration on a line: five small kernels, and then the host reads the residual.

#include "program.cuh"

constexpr int n = 4096;
constexpr int threads = 256;
constexpr int blocks = n / threads;

__device__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void multiply(const float* x, float* product) {
  const int i = place();
  product[i] = 2 * x[i] - (i > 0 ? x[i - 1] : 0) - (i < n - 1 ? x[i + 1] : 0);
}

__global__ void subtract(const float* b, const float* product, float* residual) {
  residual[place()] = b[place()] - product[place()];
}

__global__ void update(float* x, const float* residual, float damping) {
  x[place()] += damping * residual[place()];
}

__global__ void sum(const float* values, int count, bool squares, float* sums) {
  __shared__ float partial[threads];
  const float value = place() < count ? values[place()] : 0;
  partial[threadIdx.x] = squares ? value * value : value;
  for (int half = threads / 2; half != 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main() {
  float* x = random_array(n);
  float* b = random_array(n);
  float* product = random_array(n);
  float* residual = random_array(n);
  float* sums = random_array(blocks);
  float* total = random_array(1);
  measure({x}, n, [&] {
    float norm = 1;
    for (int iteration = 0; iteration < 15'000 && norm > 1e-12f; ++iteration) {
      multiply<<<blocks, threads>>>(x, product);
      subtract<<<blocks, threads>>>(b, product, residual);
      update<<<blocks, threads>>>(x, residual, norm > 1500 ? 0.3f : 0.45f);
      sum<<<blocks, threads>>>(residual, n, true, sums);
      sum<<<1, threads>>>(sums, blocks, false, total);
      check(cudaMemcpy(&norm, total, sizeof norm, cudaMemcpyDeviceToHost));
    }
  });
}
