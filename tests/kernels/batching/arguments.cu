// Kernels that take a struct by value. corpus.hpp has the host's copy of it.

struct Coefficients {
  float weights[6];
  double offset;
  short shift;
  char negate;
};

__global__ void by_value(const float* in, float* out, int n, Coefficients c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = (c.negate ? -in[i] : in[i]) * c.weights[5] + c.offset + c.shift * int(gridDim.x);
}

__global__ void indexed_by_thread(const float* in, float* out, int n, Coefficients c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * c.weights[(i + gridDim.x) % 6];
}

__global__ void changes_its_copy(const float* in, float* out, int n, Coefficients c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  c.weights[threadIdx.x % 6] += gridDim.x;
  if (i < n) out[i] = in[i] * c.weights[blockIdx.x % 6];
}

__device__ __noinline__ float weigh(const Coefficients& c, float value, int which) {
  return value * c.weights[which % 6] + c.shift;
}

__global__ void grid_constant(const float* in, float* out, int n, const __grid_constant__ Coefficients c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = weigh(c, in[i], i + gridDim.x);
}

__global__ void grid_constant_indexed(const float* in, float* out, int n,
                                      const __grid_constant__ Coefficients c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * c.weights[(i + gridDim.x) % 6];
}
