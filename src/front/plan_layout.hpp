#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/request.hpp"
#include "front/recording.hpp"
#include "front/storage.hpp"
#include "replay/stored_graph.hpp"
#include "replay/tuner.hpp"

namespace abreast::detail {

/// All that a layout depends on, but for the Params.
struct LayoutChoice {
  Schedule schedule{};
  Split reserved{};
  bool urgent = false;  // the whole run is

  bool operator==(const LayoutChoice&) const = default;
};

/// Addresses that no memory has. Writing one keeps the runs of a graph, or of a host task, in turn.
std::uintptr_t new_turns(std::size_t count);
inline Access take_turn(std::uintptr_t turn) { return {.range = {turn, turn + 1}, .writes = true}; }

/// A part of a plan that is submitted as one task: a graph, a host task or a stream callback.
struct Segment {
  /// For a graph. `plan` keeps the recording.
  Request request(const Recording& recording, const SharedBindings& bindings,
                  std::shared_ptr<const void> plan, std::shared_ptr<Durations> stopwatch) const;

  std::string heading;  // for a graph, only its end
  Priority priority = Priority::ordinary;
  std::uint32_t task = 0;  // where there is no graph
  std::shared_ptr<StoredGraph> graph{};

  // What a graph's task needs.
  std::string name{};
  std::vector<Access> accesses{};  // without those of Params
  bool barrier = false;
  std::vector<Stream> streams{};
  CurrentStreams current_streams = CurrentStreams::ignored;
  std::vector<const Storage*> arrays{};   // any of them may have been exported since
  std::vector<std::uint32_t> changing{};  // the nodes with Params
  std::vector<const Witness*> witnesses{};
};

/// A plan's schedule. It holds for all Params whose arrays overlap in the same way.
struct PlanLayout {
  /// Throws DeviceError where the schedule has a split that the device cannot make.
  PlanLayout(const Recording& recording, const SharedBindings& bindings, const LayoutChoice& choice);

  std::string describe() const;

  std::string heading;
  std::vector<Segment> segments;
  std::size_t steps = 0;
  bool guessed = false;  // batching was decided for a kernel that had not been timed
  bool has_untimed = false;
  std::string first_side;  // the kernel that a split would set apart; empty where there is nothing to split
};

}  // namespace abreast::detail
