// A file as CUDA programmers have them: kernels, and the host code that launches them.

#include <vector>

template <class T>
__global__ void axpy(T a, const T* x, T* y) {
  y[threadIdx.x] += a * x[threadIdx.x];
}

void axpy_each(const std::vector<float*>& ys, const float* x) {
  for (float* y : ys) axpy<<<1, 4>>>(2.0F, x, y);
}
