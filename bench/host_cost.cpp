// The runtime's own cost for a launch, on a device that does nothing. It needs no GPU.

#include <benchmark/benchmark.h>

#include <abreast/abreast.hpp>
#include <optional>

#include "engine/engine.hpp"
#include "front/handles.hpp"
#include "support/null_device.hpp"

namespace ab = abreast;

namespace {

void launches(benchmark::State& state) {
  const bool in_scope = state.range(0) != 0;
  const bool with_graphs = state.range(0) == 2;
  ab::detail::Core core(std::make_unique<ab::testing::NullDevice>(with_graphs), {});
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
  const ab::Counters ran = runtime.counters();
  if ((ran.batches != 0) != (in_scope && arrays.size() > 1) ||
      (state.iterations() > 100 && (ran.replays != 0) != with_graphs))
    state.SkipWithError("took the wrong path");
  state.counters["a launch"] = {static_cast<double>(rounds * arrays.size()),
                                benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

}  // namespace

// The scope is 0 for none, 1 for one whose windows go on lanes, and 2 for one whose windows become graphs.
BENCHMARK(launches)
    ->ArgNames({"scope", "arrays"})
    ->ArgsProduct({{0, 1, 2}, {1, 64, 6400, 64000}})
    ->Unit(benchmark::kMicrosecond);
BENCHMARK_MAIN();
