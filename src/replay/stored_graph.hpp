#pragma once

#include <memory>
#include <vector>

#include "abreast/counters.hpp"
#include "device/device.hpp"
#include "passes/passes.hpp"

namespace abreast::detail {

class FusedRival;

/// A program, scheduled as a graph, and the device's graph for it. Only changed steps are updated.
class StoredGraph {
 public:
  StoredGraph(Program program, const CostModel& model, std::span<Pass* const> passes = into_a_graph);
  ~StoredGraph();
  StoredGraph(const StoredGraph&) = delete;
  StoredGraph& operator=(const StoredGraph&) = delete;

  /// Builds only the first time.
  Graph& build(GraphMaker& maker);

  void replace(std::uint32_t node, const Operation& operation);

  /// Passes the changes to the device. What a throw leaves undone is done by the next call.
  Replay replay(Counters& counters);

  struct Choice {
    StoredGraph* graph = nullptr;
    Durations* stopwatch = nullptr;  // where the replay is to be timed
  };
  /// This one or its fused rival, for a replay that follows all earlier ones.
  Choice choose(Device& device, bool may_time);

  const Program& program() const { return program_; }

  /// Its steps, or its rival's if that has won, and what came of fusing. Any thread may call it.
  std::string describe() const;
  std::size_t steps_in_use() const { return in_use().program().steps.groups.size(); }

 private:
  const StoredGraph& in_use() const;

  Program program_;
  std::unique_ptr<Graph> graph_;
  std::vector<std::uint32_t> changed_;  // steps
  std::vector<bool> is_changed_;
  std::vector<const Launch*> room_;
  Counters per_replay_;
  bool counted_ = false;
  std::unique_ptr<FusedRival> rival_;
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
    if (batch->fusion != nullptr) counters.fused_launches += batch->members.size();
  }
}

}  // namespace abreast::detail
