#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "abreast/device_info.hpp"
#include "device/stored_step.hpp"
#include "runtime/task_table.hpp"
#include "schedule/batcher.hpp"
#include "schedule/lanes.hpp"

namespace abreast::detail {

using Members = std::span<TaskRecord* const>;

/// Takes held tasks through schedule/: into groups, and each group into a step.
class Scheduler {
 public:
  /// A GPU runs at most this many kernels at once.
  static constexpr std::uint32_t graph_lanes = 128;

  /// One more node adds 0.2 µs to a graph's replay.
  static BatchPolicy in_a_graph(Batching batching) { return {batching, 0.2F, graph_lanes}; }

  Scheduler(const TaskTable& tasks, const DeviceInfo& device) : tasks_(tasks), device_(device) {}

  /// `wave` holds every held task that one of its tasks depends on, and before that task.
  std::span<const Group> group(Members wave, const BatchPolicy& policy);
  Members members(const Group& group) const { return std::span(order_).subspan(group.first, group.size); }

  /// The marks of the tasks at `stage` that these depend on.
  const Needs& needs(Members members, Stage stage = Stage::issued);

  /// The work of the members that are not skipped. Valid until the next call.
  Work work(Members members);

  /// Schedules the groups on a graph's own lanes, ignoring what they need outside the wave.
  std::vector<StoredStep> lay_out(std::span<const Group> groups,
                                  const std::function<Share(const TaskRecord&)>& share_of, std::string* text);

  /// A line of a printed schedule. Call `needs` for these members first.
  std::string describe(const Step& step, Members members, Verdict verdict) const;

  Durations& durations(const TaskRecord& launch) const;

 private:
  void estimate_duration(TaskRecord& task) const;
  Candidate candidate(const TaskRecord& task) const;
  std::string why_alone(const TaskRecord& task, Verdict verdict) const;

  const TaskTable& tasks_;
  const DeviceInfo& device_;
  Batcher batcher_;
  Needs needs_;
  std::vector<std::uint32_t> follows_;
  std::vector<TaskRecord*> order_;
  std::vector<const Launch*> launches_;
};

}  // namespace abreast::detail
