// 64 datasets on streams of their own, each with 100 tiny kernels a round.
// Usage: datasets by-dataset | by-step | threads

#include <string_view>
#include <thread>

#include "program.cuh"

constexpr int size = 400;
constexpr int steps = 100;
constexpr int rounds = 100;

__global__ void advance(float* data, int n, float gain) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] = data[i] * gain + 0.001f * i;
}

int main(int argc, char** argv) {
  const std::string_view order = argc > 1 ? argv[1] : "by-dataset";
  std::vector<float*> data(order == "threads" ? 4 : 64);
  std::vector<cudaStream_t> streams(data.size());
  for (float*& each : data) each = random_array(size);
  for (cudaStream_t& each : streams) check(cudaStreamCreate(&each));
  const auto launch = [&](std::size_t dataset) {
    advance<<<1, size, 0, streams[dataset]>>>(data[dataset], size, 0.99999f);
  };

  measure(data, size, [&] {
    std::vector<std::jthread> threads;
    for (std::size_t dataset = 0; order == "threads" && dataset < data.size(); ++dataset) {
      threads.emplace_back([&, dataset] {
        for (int step = 0; step < 5 * rounds * steps; ++step) launch(dataset);
      });
    }
    for (int round = 0; order != "threads" && round < rounds; ++round) {
      for (std::size_t each = 0; each < data.size() * steps; ++each)
        launch(order == "by-step" ? each % data.size() : each / steps);
      check(cudaDeviceSynchronize());
    }
  });
}
