// A pipeline in plain program order. While the CPU adds up one round's results, the GPU computes the next
// round.

#include <abreast/abreast.hpp>
#include <cstdint>
#include <numeric>
#include <vector>

#include "report.hpp"

namespace ab = abreast;

constexpr const char* source = R"(
__global__ void collatz(unsigned* steps, unsigned first) {
  unsigned count = 0;
  for (unsigned long long n = first + threadIdx.x; n != 1; ++count) n = n % 2 ? 3 * n + 1 : n / 2;
  steps[threadIdx.x] = count;
})";

std::uint64_t steps_on_the_cpu(std::uint64_t last) {
  std::uint64_t total = 0;
  for (std::uint64_t start = 1; start <= last; ++start) {
    for (std::uint64_t n = start; n != 1; ++total) n = n % 2 != 0 ? 3 * n + 1 : n / 2;
  }
  return total;
}

int main() {
  constexpr std::size_t rounds = 8;
  constexpr std::size_t parts = 40;
  constexpr std::size_t width = 256;
  const auto collatz = ab::kernel(source);
  const auto steps = ab::empty<unsigned>(parts * width);

  std::vector<ab::Future<std::uint64_t>> sums;
  sums.reserve(rounds);
  for (std::size_t round = 0; round < rounds; ++round) {
    const ab::Concurrent scope;
    for (std::size_t part = 0; part < parts; ++part) {
      collatz[{1, width}](steps.slice(part * width, (part + 1) * width), 1 + (round * parts + part) * width);
    }
    const auto on_host = ab::pinned<unsigned>(steps.size());
    ab::copy(on_host, steps);
    sums.push_back(ab::host_task(
        [on_host] {
          const auto values = on_host.host();
          return std::accumulate(values.begin(), values.end(), std::uint64_t{0});
        },
        {.reads = {on_host}}));
  }

  // Nothing above has blocked, so this thread is free too.
  const std::uint64_t expected = steps_on_the_cpu(rounds * parts * width);
  std::uint64_t total = 0;
  for (const auto& sum : sums) total += sum.result();
  return report("cpu_beside_gpu", total == expected);
}
