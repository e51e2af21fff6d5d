// The runtime's own cost for a launch, on a device that does nothing. It needs no GPU.

#include <benchmark/benchmark.h>

#include <abreast/abreast.hpp>
#include <optional>

#include "api/handles.hpp"
#include "runtime/core.hpp"
#include "support/null_device.hpp"

namespace ab = abreast;

namespace {

void launches(benchmark::State& state) {
  const bool in_scope = state.range(0) != 0;
  ab::detail::Core core(std::make_unique<ab::testing::NullDevice>(), {});
  const ab::Runtime runtime = ab::detail::Handles::runtime(core);
  const ab::Kernel kernel = runtime.kernel("");
  std::vector<ab::Array<float>> arrays(static_cast<std::size_t>(state.range(1)));
  for (auto& array : arrays) array = runtime.empty<float>(1);

  const std::size_t rounds = std::max<std::size_t>(1, 6400 / arrays.size());
  for ([[maybe_unused]] const auto once : state) {
    std::optional<ab::Concurrent> scope;
    if (in_scope) scope.emplace();
    for (std::size_t round = 0; round < rounds; ++round) {
      for (const auto& array : arrays) kernel[{1, 400}](array);
    }
    scope.reset();
    runtime.wait();
  }
  if ((runtime.counters().batches != 0) != (in_scope && arrays.size() > 1))
    state.SkipWithError("took the wrong path");
  state.counters["a launch"] = {static_cast<double>(rounds * arrays.size()),
                                benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

}  // namespace

BENCHMARK(launches)
    ->ArgNames({"scope", "arrays"})
    ->ArgsProduct({{0, 1}, {1, 64, 6400, 64000}})
    ->Unit(benchmark::kMicrosecond);
BENCHMARK_MAIN();
