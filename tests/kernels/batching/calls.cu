// Kernels that call functions: their own, and those of the maths library and the driver.

#include <assert.h>
#include <cuda_fp16.h>
#include <math.h>
#include <stdio.h>

__device__ __noinline__ int block_number() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}
__device__ __noinline__ int thread_number(int width) { return block_number() * width + threadIdx.x; }
__device__ __noinline__ float halve(float value) { return value / 2; }

__global__ void nested_calls(const float* in, float* out, int n) {
  const int i = thread_number(blockDim.x);
  if (i < n) out[i] = halve(in[i]) + block_number() + gridDim.z * 100;
}

__device__ __noinline__ unsigned branch_out(int depth) {
  return depth < 2 ? blockIdx.x + depth * gridDim.x : branch_out(depth - 1) ^ branch_out(depth - 2) * 3;
}

__global__ void recursion(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + branch_out(threadIdx.x % 6);
}

// Large angles take the slow path, which reads the compiler's own table of 2/pi.
__global__ void large_angles(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = sinf(in[i] + 1e7F * (blockIdx.x + 1)) + cos(in[i] + 1e12 * gridDim.x);
}

__global__ void divisions(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] / (blockIdx.x + 3) + sqrt(fabs(double(in[i])) / gridDim.x) * expf(-fabsf(in[i]));
}

__global__ void silent_checks(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  assert(blockIdx.x < gridDim.x);
  if (n < 0) printf("block %u has %d elements\n", blockIdx.x, n);
  if (i < n) out[i] = in[i] + gridDim.x;
}

__global__ void local_arrays(const float* in, float* out, int n) {
  const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53};
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float window[16];
  for (int k = 0; k < 16; ++k) window[k] = in[(i + k) % n];
  window[threadIdx.x % 16] += primes[blockIdx.x % 16];
  if (i < n) out[i] = window[gridDim.x % 16] + window[threadIdx.x % 16];
}

__global__ void half_precision(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const __half2 pair = __floats2half2_rn(fmodf(in[i % n], 8), blockIdx.x);
  const __half2 scaled = __hfma2(pair, __float2half2_rn(gridDim.x), pair);
  if (i < n) out[i] = __low2float(scaled) + __high2float(scaled);
}
