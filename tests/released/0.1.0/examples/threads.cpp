// Threads that each upload their data, run three kernels on it and download the result. They share one
// runtime and one context, set nothing up, and never wait for each other.

#include <abreast/abreast.hpp>
#include <atomic>
#include <thread>
#include <vector>

#include "report.hpp"

namespace ab = abreast;

constexpr const char* source = R"(
__global__ void add(float* x, const float* offsets) { x[threadIdx.x] += offsets[threadIdx.x]; }
__global__ void square(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }
__global__ void scale(float* x, float factor) { x[threadIdx.x] *= factor; })";

constexpr std::size_t rows = 16;
constexpr std::size_t width = 256;

bool process(float value, const ab::Array<float>& offsets) {
  const auto add = ab::kernel(source, "add");  // compiled once, whichever thread asks first
  const auto square = ab::kernel(source, "square");
  const auto scale = ab::kernel(source, "scale");

  const auto data = ab::array(std::vector(rows * width, value));
  {
    const ab::Concurrent scope;
    for (std::size_t row = 0; row < rows; ++row) {
      const auto x = data.slice(row * width, (row + 1) * width);
      add[{1, width}](x, offsets);
      square[{1, width}](x);
      scale[{1, width}](x, 0.5);
    }
  }
  return data.to_vector() == std::vector(rows * width, (value + 1) * (value + 1) / 2);
}

int main() {
  const auto offsets = ab::array(std::vector(width, 1.0F));
  std::atomic<bool> right = true;
  {
    std::vector<std::jthread> threads(8);
    for (float value = 0; std::jthread & thread : threads) {
      thread = std::jthread([&, value] {
        if (!process(value, offsets)) right = false;
      });
      ++value;
    }
  }
  return report("threads", right);
}
