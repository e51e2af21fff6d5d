#pragma once

#include <cstdint>

namespace abreast {

/// What a runtime has done so far. The difference between two readings shows which path some work took.
struct Counters {
  std::uint64_t tasks = 0;             ///< Submitted. A plan's run counts one for each of its segments.
  std::uint64_t launches = 0;          ///< Kernels launched on their own, in a graph or not.
  std::uint64_t batches = 0;           ///< Batches launched, in a graph or not.
  std::uint64_t batched_launches = 0;  ///< The launches that those batches stood for.
  std::uint64_t replays = 0;           ///< Graphs launched.
  std::uint64_t graphs_built = 0;
  std::uint64_t waits = 0;           ///< Waits of one lane for another, outside graphs.
  std::uint64_t fused_launches = 0;  ///< Those of the batched launches that were fused into chains.

  friend Counters operator-(const Counters& a, const Counters& b) {
    return {a.tasks - b.tasks,     a.launches - b.launches,
            a.batches - b.batches, a.batched_launches - b.batched_launches,
            a.replays - b.replays, a.graphs_built - b.graphs_built,
            a.waits - b.waits,     a.fused_launches - b.fused_launches};
  }
};

}  // namespace abreast
