// Two large dot products share no data and run on two streams, and still gain nothing. The report says why.

#include <abreast/abreast.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <vector>

namespace ab = abreast;

constexpr const char* source = R"(
__global__ void fill(float* values, int n, float value) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) values[i] = value;
}

__global__ void dot(const float* x, const float* y, int n, double* total) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, static_cast<double>(sum));
})";

int main() {
  const ab::DeviceInfo& device = ab::device_info();
  const std::size_t n = device.is_gpu ? 1 << 27 : 1 << 21;
  const std::size_t blocks = std::size_t{8} * device.sms;
  const auto fill = ab::kernel(source, "fill");
  const auto dot = ab::kernel(source, "dot");

  std::vector<ab::Array<float>> vectors;
  for (int value = 1; value <= 4; ++value)
    fill[{blocks, 256}](vectors.emplace_back(ab::empty<float>(n)), n, value);
  const auto totals = ab::zeros<double>(2);
  ab::wait();

  ab::Profile profile;
  dot[{.grid = blocks, .block = 256, .name = "first dot"}](vectors[0], vectors[1], n, totals.slice(0, 1));
  dot[{.grid = blocks, .block = 256, .name = "second dot"}](vectors[2], vectors[3], n, totals.slice(1, 2));
  for (const ab::TaskTimes& task : profile.tasks()) std::cout << task << '\n';
  std::cout << '\n' << profile.report();

  const auto size = static_cast<double>(n);
  const bool right = totals.to_vector() == std::vector{2 * size, 12 * size};
  const bool says_why = std::ranges::count(profile.report().findings(), "gpu-full", &ab::Finding::cause) == 1;
  std::cout << "dot_products on " << device.id << ": " << (right ? "right" : "WRONG") << " answers\n";
  return right && says_why ? EXIT_SUCCESS : EXIT_FAILURE;
}
