// Two datasets of 400 floats, each doubled 100 times. On two streams they would gain nothing, since each
// kernel ends before the next can be launched. Here each pair of launches becomes one.

#include <abreast/abreast.hpp>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <numeric>
#include <vector>

#include "report.hpp"

namespace ab = abreast;

void print_times(const std::vector<ab::TaskTimes>& tasks, const std::string& dataset) {
  std::printf("When the %s dataset's kernels ran, as start+duration in µs:", dataset.c_str());
  for (int printed = 0; const ab::TaskTimes& task : tasks) {
    if (task.name != dataset) continue;
    std::printf("%s%7.0f+%-3.0f", printed++ % 10 == 0 ? "\n" : "", task.start_us,
                task.end_us - task.start_us);
  }
  std::printf("\n");
}

int main() {
  std::cout << ab::device_info() << '\n';
  const auto twice = ab::kernel("__global__ void twice(float* d) { d[threadIdx.x] *= 2; }");

  std::vector<float> start(800);
  std::iota(start.begin(), start.end(), 0.0F);
  const auto both = ab::array(start);
  const auto first = both.slice(0, 400);
  const auto second = both.slice(400, 800);

  ab::Profile profile;
  {
    const ab::Concurrent scope;
    for (int step = 0; step < 100; ++step) twice[{.grid = 1, .block = 400, .name = "first"}](first);
    for (int step = 0; step < 100; ++step) twice[{.grid = 1, .block = 400, .name = "second"}](second);
  }
  print_times(profile.tasks(), "first");
  print_times(profile.tasks(), "second");

  for (float& value : start) value = std::ldexp(value, 100);
  return report("two_datasets", both.to_vector() == start);
}
