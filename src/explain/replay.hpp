#pragma once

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

  /// The same for edges into calls. The wait after the last launch holds nothing up, and stays.
  template <class Most>
  void limit_calls(Tie tie, const Most& most) {
    limit(tie, model_.focus_calls, model_.call_start(0),
          [&](Index call) { return most(model_.calls[call]); });
  }

  /// Makes calls with this activity return at once, and their operations start as any other's would.
  void unblock(Activity activity);

  static constexpr Us as_it_was = std::numeric_limits<Us>::infinity();

  std::vector<Us> delays;
  std::vector<Us> lengths;
  std::vector<float> head_starts;

 private:
  template <class Most>
  void limit(Tie tie, Interval targets, Node first_node, const Most& most) {
    for (std::size_t edge = 0; edge < delays.size(); ++edge) {
      if (model_.ties[edge] != tie) continue;
      const Index target = (model_.edges[edge].to - first_node) / 2;
      if (targets.contains(target)) delays[edge] = std::min<Us>(delays[edge], most(target));
    }
  }

  const Model& model_;
};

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
