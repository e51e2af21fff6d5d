// Kernels that a careless fusion would get wrong.

__global__ void cached_input(const float* __restrict__ in, float* __restrict__ out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = __ldg(&in[(i + 33) % blockDim.x]) * 0.5F + in[i] * 0.25F + gridDim.x;
}

__global__ void returns_before_a_barrier(const float* in, float* out, int n) {
  __shared__ float tile[40];
  if (threadIdx.x >= 40) return;
  tile[threadIdx.x] = in[blockIdx.x];
  __syncthreads();
  out[blockIdx.x * 40 + threadIdx.x] = tile[39 - threadIdx.x] + gridDim.x + n;
}

__global__ void returns_before_a_shuffle(const float* in, float* out, int n) {
  if (threadIdx.x >= 40) return;
  out[blockIdx.x * 40 + threadIdx.x] = __shfl_sync(~0U, in[threadIdx.x], 0) + gridDim.x + n;
}

__global__ void returns_after_a_barrier(const float* in, float* out, int n) {
  __shared__ float tile[64];
  if (n == 0) return;
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (threadIdx.x % 3 == 0) return;
  out[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x] + gridDim.x;
}

__global__ void first_warp_finishes(const float* in, float* out, int n) {
  __shared__ float sums[128];
  sums[threadIdx.x] = in[(blockIdx.x * 128 + threadIdx.x) % n];
  __syncthreads();
  if (threadIdx.x >= 32) return;
  float sum = sums[threadIdx.x] + sums[threadIdx.x + 32] + sums[threadIdx.x + 64] + sums[threadIdx.x + 96];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  out[blockIdx.x * 32 + threadIdx.x] = sum / 128 + gridDim.x;
}
