// A stencil on two buffers.
// Usage: stencil small | numbered | full | waiting | brief
// The host waits after each launch of `waiting`, and `brief` has only 200.

#include <string_view>
#include <utility>

#include "program.cuh"

__global__ void relax(const float* from, float* to, int n, int step) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - n] + from[i + n]) + 1e-4f * (step % 7);
}

int main(int argc, char** argv) {
  const std::string_view kind = argc > 1 ? argv[1] : "small";
  const int n = kind == "full" ? 8192 : 128;
  const int steps = kind == "full" ? 2000 : kind == "brief" ? 200 : kind == "waiting" ? 40'000 : 100'000;
  float* from = random_array(n * n);
  float* to = random_array(n * n);
  measure({from, to}, n * n, [&] {
    for (int step = 0; step < steps; ++step) {
      relax<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(from, to, n, kind == "numbered" ? step : 1);
      std::swap(from, to);
      if (kind == "waiting") check(cudaDeviceSynchronize());
    }
  });
}
