// Two datasets of 400 floats, each doubled 100 times. On two streams they would gain nothing, since each
// kernel ends before the next can be launched. Here each pair of launches becomes one.

#include <abreast/abreast.hpp>
#include <cmath>
#include <iostream>
#include <numeric>
#include <vector>

#include "report.hpp"

namespace ab = abreast;

int main() {
  std::cout << ab::device_info() << '\n';
  const auto twice = ab::kernel("__global__ void twice(float* d) { d[threadIdx.x] *= 2; }");

  std::vector<float> start(800);
  std::iota(start.begin(), start.end(), 0.0F);
  const auto both = ab::array(start);
  const auto first = both.slice(0, 400);
  const auto second = both.slice(400, 800);

  {
    const ab::Concurrent scope;
    for (int step = 0; step < 100; ++step) twice[{1, 400}](first);
    for (int step = 0; step < 100; ++step) twice[{1, 400}](second);
  }

  for (float& value : start) value = std::ldexp(value, 100);
  return report("two_datasets", both.to_vector() == start);
}
