// Kernels that must run alone, and a neighbour that need not.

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
