#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "abreast/counters.hpp"
#include "device/device.hpp"
#include "runtime/request.hpp"

namespace abreast::detail {

/// One of the tasks in a plan's graph, for a profile.
struct PlannedTask {
  std::string name;
  std::uint32_t step = 0;
  std::vector<std::uint32_t> follows{};  // earlier ones, by their places in the same list
};

/// A device's graph with the steps that it was made from, so that only changed launches are updated.
class StoredGraph {
 public:
  /// Takes the steps, unless it throws.
  StoredGraph(Device& device, std::vector<StoredStep>& steps);

  void set_launch(std::size_t step, std::size_t member, const Launch& launch);
  void apply(std::span<const Patch> patches);

  /// Passes the changes to the device. What a throw leaves undone is done by the next call.
  Replay replay(Counters& counters);

  std::span<const StoredStep> steps() const { return steps_; }

  /// In the order recorded. A window's graph has none.
  std::vector<PlannedTask> tasks;

 private:
  std::unique_ptr<Graph> graph_;
  std::vector<StoredStep> steps_;
  std::vector<std::size_t> changed_;
  Counters per_replay_;
  bool counted_ = false;
};

/// Adds a Launch or a Batch to the counters.
inline void count_launches(const Work& work, Counters& counters) {
  if (std::holds_alternative<Launch>(work)) ++counters.launches;
  if (const auto* batch = std::get_if<Batch>(&work)) {
    ++counters.batches;
    counters.batched_launches += batch->members.size();
  }
}

}  // namespace abreast::detail
