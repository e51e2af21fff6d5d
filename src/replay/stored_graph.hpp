#pragma once

#include <memory>
#include <vector>

#include "abreast/counters.hpp"
#include "device/device.hpp"

namespace abreast::detail {

/// A program, scheduled as a graph, and the device's graph for it. Only changed steps are updated.
class StoredGraph {
 public:
  StoredGraph(Program program, const CostModel& model);

  /// Builds only the first time.
  Graph& build(Device& device);

  void replace(std::uint32_t node, const Operation& operation);

  /// Passes the changes to the device. What a throw leaves undone is done by the next call.
  Replay replay(Counters& counters);

  const Program& program() const { return program_; }

 private:
  Program program_;
  std::unique_ptr<Graph> graph_;
  std::vector<std::uint32_t> changed_;  // steps
  std::vector<bool> is_changed_;
  std::vector<const Launch*> room_;
  Counters per_replay_;
  bool counted_ = false;
};

/// What one run of a plan does with one of its graphs.
struct GraphRun {
  /// New arguments for a launch.
  struct Patch {
    std::uint32_t node = 0;
    std::vector<std::byte> arguments;
  };

  /// Runs may be submitted from several threads, so a graph is changed only when its turn comes.
  StoredGraph& patched() const;

  std::shared_ptr<StoredGraph> graph;
  std::shared_ptr<const void> plan;  // the graph points into the memory and the captures that it keeps
  std::shared_ptr<Durations> stopwatch{};
  std::vector<Patch> patches{};
};

/// Adds a Launch or a Batch to the counters.
inline void count_launches(const Work& work, Counters& counters) {
  if (is<Launch>(work)) ++counters.launches;
  if (const auto* batch = std::get_if<Batch>(&work)) {
    ++counters.batches;
    counters.batched_launches += batch->members.size();
  }
}

}  // namespace abreast::detail
