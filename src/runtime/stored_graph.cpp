#include "runtime/stored_graph.hpp"

#include <utility>

namespace abreast::detail {

StoredGraph::StoredGraph(Device& device, std::vector<StoredStep>& steps)
    : graph_(device.prepare(steps)), steps_(std::move(steps)) {
  for (const StoredStep& step : steps_) count_launches(step.view().work, per_replay_);
}

void StoredGraph::set_launch(std::size_t step, std::size_t member, const Launch& launch) {
  const bool differs = steps_[step].set_launch(member, launch);
  if (differs && (changed_.empty() || changed_.back() != step)) changed_.push_back(step);
}

void StoredGraph::apply(std::span<const Patch> patches) {
  for (const Patch& patch : patches) {
    Launch launch = steps_[patch.step].launches()[patch.member];
    launch.arguments = patch.arguments;
    set_launch(patch.step, patch.member, launch);
  }
}

Replay StoredGraph::replay(Counters& counters) {
  for (; !changed_.empty(); changed_.pop_back())
    graph_->update(changed_.back(), steps_[changed_.back()].view().work);
  if (!std::exchange(counted_, true)) ++counters.graphs_built;
  ++counters.replays;
  counters.launches += per_replay_.launches;
  counters.batches += per_replay_.batches;
  counters.batched_launches += per_replay_.batched_launches;
  return {graph_.get()};
}

}  // namespace abreast::detail
