// Kernels that use their module's variables.

__constant__ float weights[4] = {1, 2, 4, 8};
__device__ float bias = 0.5F;

__global__ void constant_data(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * weights[blockIdx.x % 4] + gridDim.x;
}

__device__ __noinline__ float biased(float value) { return value + bias; }

__global__ void device_variable(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = biased(in[i]) * gridDim.x;
}

static __device__ const float heights[5] = {3, 1, 4, 1, 5};
__device__ const float* summit = &heights[4];

__global__ void static_tables(const float* in, float* out, int n) {
  static const float own[3] = {2, 7, 1};
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * heights[i % 5] + own[(i + gridDim.x) % 3] + *summit;
}

__device__ __noinline__ float pick(const float* from, int which) { return from[which % 4]; }

__global__ void constant_by_address(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = pick(weights, i) + pick(in + i / 4 * 4, i + gridDim.x) + weights[3];
}
