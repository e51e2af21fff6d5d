// The C++ side of launch_cost.jl, which gives the kernel and the counts. Prints the median nanoseconds that a
// launch takes its caller, in a scope and then, on a GPU, outside one.

#include <abreast/abreast.hpp>
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

namespace ab = abreast;

int main(int count, char** arguments) {
  if (count != 5) {
    std::cerr << "Run this through `make bench-julia`.\n";
    return EXIT_FAILURE;
  }
  const ab::Kernel add = ab::kernel(arguments[1]);
  std::vector<ab::Array<float>> arrays(std::stoul(arguments[2]));
  const std::size_t steps = std::stoul(arguments[3]);
  std::vector<double> times(std::stoul(arguments[4]));
  const auto ones = ab::array(std::vector(32, 1.0F));

  for (const bool in_scope : {true, false}) {
    if (!in_scope && !ab::device_info().is_gpu) break;
    for (auto& array : arrays) array = ab::zeros<float>(32);
    ab::wait();
    const ab::Counters before = ab::counters();
    for (double& time : times) {
      std::optional<ab::Concurrent> scope;
      if (in_scope) scope.emplace();
      const auto start = std::chrono::steady_clock::now();
      for (std::size_t step = 0; step < steps; ++step) {
        for (const auto& array : arrays) add[{1, 32}](array, ones, 2.0F);
      }
      time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
      scope.reset();
      ab::wait();
    }
    const bool batched = (ab::counters() - before).batches != 0;
    if (batched != in_scope || arrays.back().to_vector()[0] != static_cast<float>(2 * steps * times.size())) {
      std::cerr << "The launches took the wrong path, or gave a wrong answer.\n";
      return EXIT_FAILURE;
    }
    std::ranges::sort(times);
    std::cout << times[times.size() / 2] / static_cast<double>(steps * arrays.size()) << '\n';
  }
}
