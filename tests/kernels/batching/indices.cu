// Kernels that do little but tell their blocks apart.

__global__ void one_dimension(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * gridDim.x + blockIdx.x;
}

__global__ void grid_stride(const float* in, float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    out[i] = in[i] + blockIdx.x * 100 + gridDim.x;
  }
}

__global__ void three_dimensions(const float* in, float* out, int n) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned facts[] = {blockIdx.x, blockIdx.y, blockIdx.z, gridDim.x, gridDim.y, gridDim.z};
  const int i = block * 64 + thread;
  if (i < n) out[i] = thread < 6 ? facts[thread] : in[i] + threadIdx.y * 10 + threadIdx.z;
}

__global__ void early_return(const float* in, float* out, int n) {
  if (blockIdx.x % 3 == 1) return;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n || threadIdx.x > 20 + gridDim.x) return;
  out[i] = in[i] + gridDim.x - blockIdx.x;
}

__global__ void inline_assembly(const float* in, float* out, int n) {
  unsigned block, blocks, lane;
  asm("{.reg.b32 t;mov.u32 t,%%ctaid.x; /* %%gridid */ mov.u32 %0,t;}" : "=r"(block));
  asm("mov.u32 %0, %%nctaid.x; // %%envreg3\n" : "=r"(blocks));
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const int i = block * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] + blocks * lane;
}

__global__ void __launch_bounds__(1024, 2) launch_bounds(const float* in, float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    out[i] = in[i] / (blockIdx.x + gridDim.x);
  }
}

namespace forms {
template <class T, int copies>
__global__ void repeated(const T* in, T* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  T sum = gridDim.x;
  for (int copy = 0; copy < copies; ++copy) sum += in[(i + copy) % n];
  if (i < n) out[i] = sum;
}
}  // namespace forms

extern "C" __global__ void unmangled(const float* __restrict__ in, float* __restrict__ out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[n - 1 - i] - gridDim.x;
}

static __global__ void file_local(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * in[i] + gridDim.x;
}
