// ../unchanged/stencil.cu's small stencil, as a hand-captured graph of 100 steps.

#include <utility>

#include "../unchanged/program.cuh"

__global__ void relax(const float* from, float* to, int n, int step) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  const int i = y * n + x;
  to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - n] + from[i + n]) + 1e-4f * (step % 7);
}

int main() {
  constexpr int n = 128;
  constexpr int steps = 100'000;
  constexpr int in_a_graph = 100;
  float* from = random_array(n * n);
  float* to = random_array(n * n);
  measure({from, to}, n * n, [&] {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    for (int step = 0; step < in_a_graph; ++step, std::swap(from, to))
      relax<<<dim3(n / 16, n / 16), dim3(16, 16), 0, cudaStreamPerThread>>>(from, to, n, 1);
    check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    for (int step = 0; step < steps; step += in_a_graph)
      check(cudaGraphLaunch(executable, cudaStreamPerThread));
  });
}
