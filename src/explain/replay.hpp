#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// A model's times, to be changed as a fix would change them. Only the focus can be changed.
class Scenario {
 public:
  /// As a delay, removes the edge.
  static constexpr Us no_wait = -1;

  explicit Scenario(const Model& model);

  /// Lowers the delay of each edge of this kind into an operation to `most(op)`.
  template <class Most>
  void limit_ops(Tie tie, const Most& most) {
    limit(tie, model_.focus, 0, [&](Index op) { return most(model_.ops[op]); });
  }

  /// The same for the time that an operation takes to start after those that it must follow.
  template <class Most>
  void limit_handovers(const Most& most) {
    limit_ops(Tie::stream, most);
    // A task's may include host tasks.
    limit_ops(Tie::data, [&](const Op& op) { return op.recorded->is_task ? as_it_was : most(op); });
  }

  /// The same for edges into calls. The wait after the last launch holds nothing up, and stays.
  template <class Most>
  void limit_calls(Tie tie, const Most& most) {
    limit(tie, model_.focus_calls, model_.call_start(0),
          [&](Index call) { return most(model_.calls[call]); });
  }

  /// Sets the time before each call to `changed(its number, that time)`.
  template <class Changed>
  void change_gaps(const Changed& changed) {
    for_each(Tie::gap, model_.focus_calls, model_.call_start(0),
             [&](Index call, Us& delay) { delay = changed(call, delay); });
  }

  /// Makes these calls return at once, and their operations start as any other's would.
  void unblock(const std::function<bool(const HostCall&)>& is_chosen);
  void unblock(Activity activity) {
    unblock([&](const HostCall& call) { return call.activity == activity; });
  }

  /// Lets these operations start as soon as their data allows, as on streams of their own.
  void take_off_their_streams(const std::function<bool(const Op&)>& is_chosen);

  /// Makes these operations follow each other as a graph's nodes do.
  void put_in_a_graph(const std::function<bool(const Op&)>& is_chosen);
  /// The same, with what a node was measured to cost under `run` and `replay`.
  void put_in_our_graph(const std::function<bool(const Op&)>& is_chosen);

  static constexpr Us as_it_was = std::numeric_limits<Us>::infinity();

  std::vector<Us> delays;
  std::vector<Us> lengths;
  std::vector<float> head_starts;

 private:
  template <class Most>
  void limit(Tie tie, Interval targets, Node first_node, const Most& most) {
    for_each(tie, targets, first_node,
             [&](Index target, Us& delay) { delay = std::min<Us>(delay, most(target)); });
  }

  template <class Visit>
  void for_each(Tie tie, Interval targets, Node first_node, const Visit& visit) {
    for (std::size_t edge = 0; edge < delays.size(); ++edge) {
      if (model_.ties[edge] != tie) continue;
      const Index target = (model_.edges[edge].to - first_node) / 2;
      if (targets.contains(target)) visit(target, delays[edge]);
    }
  }

  const Model& model_;
};

/// How often the GPU can start one of a graph's nodes. A profiler slows that too.
inline Us graph_node_us(const Model& model) { return model.has_our_recorder() ? 0.8 : 1.1; }

/// Runs a model again, with the SMs and the copy engines shared as a GPU shares them.
class Replay {
 public:
  explicit Replay(const Model& model);

  /// The focus's span. Nothing where the trace's times contradict each other.
  std::optional<Us> span(const Scenario& scenario) const;

 private:
  class Run;

  const Model& model_;
  std::vector<std::uint32_t> first_out_;  // for each node, its place in `out_`
  std::vector<std::uint32_t> out_;        // edges by their source
};

}  // namespace abreast::detail::explain
