// Many instances of one kernel, each with its own grid, block and data. Those with one block shape share a
// batch.

#include <abreast/abreast.hpp>
#include <numeric>
#include <vector>

#include "report.hpp"

namespace ab = abreast;

constexpr const char* source = R"(
__global__ void sum_of_squares(const int* values, int n, unsigned long long* total) {
  extern __shared__ unsigned long long partial[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? 1ULL * values[i] * values[i] : 0;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
})";

int main() {
  constexpr std::size_t instances = 48;
  const auto sum_of_squares = ab::kernel(source);
  const auto totals = ab::zeros<unsigned long long>(instances);

  std::vector<unsigned long long> expected;
  {
    const ab::Concurrent scope;
    for (std::size_t instance = 0; instance < instances; ++instance) {
      const std::size_t block = std::size_t{64} << (instance % 3);
      const std::size_t n = 1 + (instance * 37) % (4 * block);
      std::vector<int> values(n);
      std::iota(values.begin(), values.end(), 1);
      expected.push_back(n * (n + 1) * (2 * n + 1) / 6);

      // The temporary array lives until its launch has finished.
      sum_of_squares[{.grid = (n + block - 1) / block, .block = block, .shared_bytes = 8 * block}](
          ab::array(values), n, totals.slice(instance, instance + 1));
    }
  }
  return report("instances", totals.to_vector() == expected);
}
