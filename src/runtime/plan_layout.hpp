#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/recording.hpp"
#include "runtime/stored_graph.hpp"
#include "schedule/tuner.hpp"

namespace abreast::detail {

/// A part of a plan that is submitted as one task: a graph, a host task or a stream callback.
struct Segment {
  /// A task with parameters, and its place in the graph.
  struct Changing {
    std::uint32_t task = 0;
    std::uint32_t step = 0;
    std::uint32_t member = 0;
  };

  bool is_graph = true;
  Priority priority = Priority::ordinary;
  std::uint32_t task = 0;  // where it is not a graph

  std::string name;                // for errors
  std::uintptr_t token = 0;        // an address that each run writes, to keep them in turn
  std::vector<StoredStep> steps;   // until they move into `graph`
  std::vector<PlannedTask> tasks;  // likewise
  std::unique_ptr<StoredGraph> graph;
  std::vector<Access> accesses;  // without those of parameters
  std::vector<Stream> streams;
  std::vector<const Storage*> arrays;  // any of them may have been exported since
  CurrentStreams current_streams = CurrentStreams::ignored;
  bool barrier = false;
  std::vector<Changing> changing;
};

/// A plan's schedule. It holds for all parameter values whose arrays overlap in the same way.
struct PlanLayout {
  std::vector<Segment> segments;
  std::string text;
  bool guessed = false;  // batching was decided for a kernel that had not been timed
  bool has_untimed = false;
  std::size_t steps = 0;
  std::string first_side;  // the kernel that a split would set apart; empty where there is nothing to split
};

/// All that a layout depends on, but for the parameters.
struct LayoutChoice {
  Schedule schedule{};
  Split reserved{};
  bool urgent = false;  // the whole run is

  bool operator==(const LayoutChoice& other) const {
    return schedule == other.schedule && reserved.first == other.reserved.first && urgent == other.urgent;
  }
};

/// Throws DeviceError where the schedule has a split that the device cannot make.
PlanLayout lay_out_plan(Core& core, std::span<const RecordedTask> tasks, const Bindings& bindings,
                        const LayoutChoice& choice);

}  // namespace abreast::detail
