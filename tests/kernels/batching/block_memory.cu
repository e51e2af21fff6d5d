// Kernels whose threads work together.

__global__ void static_shared(const float* in, float* out, int n) {
  __shared__ float tile[64];
  const int i = blockIdx.x * 64 + threadIdx.x;
  tile[threadIdx.x] = in[i % n];
  __syncthreads();
  if (i < n) out[i] = tile[63 - threadIdx.x] + gridDim.x;
}

__global__ void dynamic_shared(const float* in, float* out, int n) {
  extern __shared__ float sums[];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  sums[threadIdx.x] = sum;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0] + gridDim.x;
}

__global__ void counting_barrier(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int count = __syncthreads_count(threadIdx.x % (blockIdx.x + 1) == 0);
  if (i < n) out[i] = in[i] + count * gridDim.x;
}

__global__ void integer_atomics(const float* in, float* out, int n) {
  __shared__ unsigned total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, __float_as_uint(in[(blockIdx.x * blockDim.x + threadIdx.x) % n]) >> 20 & 15);
  __syncthreads();
  if (threadIdx.x < 8)
    atomicAdd(reinterpret_cast<unsigned*>(out) + threadIdx.x, total + blockIdx.x * gridDim.x);
}

__global__ void shuffles(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = in[i % n] + blockIdx.x;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  const unsigned votes = __ballot_sync(~0U, threadIdx.x % gridDim.x == 0);
  if (i < n) out[i] = sum + __popc(votes);
}
