// Kernels that must run alone, and a neighbour that need not.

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

__global__ void shared_size(const float* in, float* out, int n) {
  unsigned bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + bytes * gridDim.x;
}

__device__ __noinline__ float add_block(float value) { return value + blockIdx.x; }
__device__ __noinline__ float add_grid(float value) { return value + gridDim.x; }

__global__ void function_pointer(const float* in, float* out, int n) {
  float (*volatile chosen)(float) = threadIdx.x % 2 ? add_block : add_grid;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = chosen(in[i]);
}

__global__ void neighbour(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = add_grid(add_block(in[i]));
}
