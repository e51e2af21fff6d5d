#include "replay/stored_graph.hpp"

#include <utility>

#include "program/printing.hpp"
#include "replay/fused_rival.hpp"

namespace abreast::detail {

StoredGraph::StoredGraph(Program program, const CostModel& model, std::span<Pass* const> passes)
    : program_(run_passes(passes, std::move(program), model)), is_changed_(program_.steps.groups.size()) {
  for (std::size_t step = 0; step < is_changed_.size(); ++step)
    count_launches(program_.step(step, room_).work, per_replay_);
  if (model.fusing != Fusing::never) rival_ = FusedRival::of(*this, model);
}

StoredGraph::~StoredGraph() = default;

Graph& StoredGraph::build(GraphMaker& maker) {
  if (!graph_) graph_ = maker.prepare(program_);
  return *graph_;
}

void StoredGraph::replace(std::uint32_t node, const Operation& operation) {
  const std::uint32_t step = program_[node].step;
  if (!program_.replace(node, operation)) return;
  if (rival_) rival_->replace(node, operation);
  if (is_changed_[step]) return;
  is_changed_[step] = true;
  changed_.push_back(step);
}

Replay StoredGraph::replay(Counters& counters) {
  for (; !changed_.empty(); changed_.pop_back()) {
    graph_->update(changed_.back(), program_.step(changed_.back(), room_).work);
    is_changed_[changed_.back()] = false;
  }
  if (!std::exchange(counted_, true)) ++counters.graphs_built;
  ++counters.replays;
  counters.launches += per_replay_.launches;
  counters.batches += per_replay_.batches;
  counters.batched_launches += per_replay_.batched_launches;
  counters.fused_launches += per_replay_.fused_launches;
  return {graph_.get()};
}

StoredGraph::Choice StoredGraph::choose(Device& device, bool may_time) {
  return rival_ ? rival_->choose(device, may_time) : Choice{this};
}

const StoredGraph& StoredGraph::in_use() const { return rival_ ? rival_->winner() : *this; }

std::string StoredGraph::describe() const {
  return describe_steps(in_use().program()) + (rival_ ? rival_->describe() : "");
}

StoredGraph& GraphRun::patched() const {
  for (const Patch& patch : patches) {
    auto launch = std::get<Launch>(graph->program()[patch.node].operation);
    launch.arguments = patch.arguments;
    graph->replace(patch.node, launch);
  }
  return *graph;
}

}  // namespace abreast::detail
