// A time loop as one plan. Its body is recorded once; each run has a new step number and swapped buffers.

#include <abreast/abreast.hpp>
#include <algorithm>
#include <cmath>
#include <iostream>
#include <vector>

#include "embedded/heat.hpp"
#include "report.hpp"

namespace ab = abreast;

constexpr int steps = 200;
constexpr std::size_t points = 128;

struct Ring {
  double rate = 0;
  ab::Param<ab::Array<double>> now{ab::zeros<double>(points)};
  ab::Param<ab::Array<double>> next{ab::zeros<double>(points)};
};

bool matches_the_cpu(const Ring& ring) {
  std::vector<double> now(points);
  std::vector<double> next(points);
  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < points; ++i) {
      next[i] = now[i] + ring.rate * (now[(i + points - 1) % points] - 2 * now[i] + now[(i + 1) % points]);
    }
    next[0] += 1.0 / (step + 1);
    now.swap(next);
  }
  const auto close = [](double a, double b) { return std::abs(a - b) < 1e-12; };
  return std::ranges::equal(ring.now.value().to_vector(), now, close);
}

int main() {
  const auto diffuse = ab::kernel(embedded::heat());
  std::vector<Ring> rings(40);
  for (double rate = 0; Ring & ring : rings) ring.rate = rate += 0.01;

  auto step = ab::param(0);
  const ab::Plan plan = ab::record([&] {
    for (const Ring& ring : rings) diffuse[{1, points}](ring.next, ring.now, ring.rate, step);
  });

  for (int number = 0; number < steps; ++number) {
    step.set(number);
    plan.run();
    for (Ring& ring : rings) ring.now.swap_values(ring.next);
  }
  std::cout << plan;
  return report("time_loop", std::ranges::all_of(rings, matches_the_cpu));
}
