#include "runtime/plan_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "runtime/core.hpp"
#include "runtime/storage.hpp"
#include "schedule/segments.hpp"

namespace abreast::detail {
namespace {

std::string graph_name(Members tasks) {
  constexpr std::size_t max_names = 4;
  std::vector<std::string_view> names;
  for (const TaskRecord* task : tasks) {
    if (std::ranges::count(names, task->name()) != 0) continue;
    names.push_back(names.size() < max_names ? task->name() : "...");
    if (names.size() > max_names) break;
  }
  return fmt::format("a plan's graph of {}", fmt::join(names, " + "));
}

// Schedules the tasks as one window of a runtime of their own, in which nothing ever runs.
class Planner {
 public:
  Planner(Core& core, std::span<const RecordedTask> tasks, const Bindings& bindings)
      : core_(core), tasks_(tasks), scheduler_(graph_.tasks, core.info()) {
    requests_.reserve(tasks.size());
    for (const RecordedTask& task : tasks) {
      Request& request = requests_.emplace_back(task.request(bindings));
      request.extras.reset();
      const Runner runner = std::exchange(request.runner, Runner::device);
      numbers_[&graph_.add(request, 0, true)] = static_cast<std::uint32_t>(requests_.size() - 1);
      request.runner = runner;
    }
  }

  PlanLayout lay_out() {
    for (const std::vector<std::uint32_t>& positions : split_into_segments(nodes())) {
      std::vector<TaskRecord*> wave;
      wave.reserve(positions.size());
      for (const std::uint32_t position : positions) wave.push_back(graph_.window[position]);
      cuts(*wave.front()) ? add_cut(*wave.front()) : add_graph(wave);
      for (TaskRecord* task : wave) graph_.finish(*task);
    }
    layout_.text.insert(0, fmt::format("A plan of {} tasks on {}\n", tasks_.size(), core_.info().id));
    return std::move(layout_);
  }

 private:
  // Joins that Hazards added have no number.
  const std::uint32_t* number_of(const TaskRecord& task) const {
    const auto found = numbers_.find(&task);
    return found == numbers_.end() ? nullptr : &found->second;
  }

  bool cuts(const TaskRecord& task) const {
    const std::uint32_t* number = number_of(task);
    return number != nullptr && requests_[*number].runner != Runner::device;
  }

  std::vector<SegmentNode> nodes() const {
    std::vector<SegmentNode> all;
    for (TaskRecord* task : graph_.window) {
      task->position = static_cast<std::uint32_t>(all.size());
      SegmentNode& node = all.emplace_back(SegmentNode{.cuts = cuts(*task), .follows = {}});
      for (const Dependency& dependency : task->dependencies)
        node.follows.push_back(graph_.tasks.find(dependency.task)->position);
    }
    return all;
  }

  void add_cut(const TaskRecord& task) {
    Segment& segment = layout_.segments.emplace_back();
    segment.is_graph = false;
    segment.task = *number_of(task);
    const bool on_host = requests_[segment.task].runner == Runner::host;
    layout_.text += fmt::format("{}: {}\n", on_host ? "on the host" : "stream callback", task.name());
  }

  void add_graph(Members wave) {
    const auto groups = scheduler_.group(wave, Scheduler::in_a_graph(core_.settings().batching));
    layout_.text += fmt::format("graph of {} tasks in {} steps\n", wave.size(), groups.size());
    Segment& segment = layout_.segments.emplace_back();
    segment.name = graph_name(wave);
    segment.steps = scheduler_.lay_out(groups, &layout_.text);

    std::map<Range, Access> accesses;
    for (std::uint32_t step = 0; step < groups.size(); ++step) {
      const Verdict verdict = groups[step].verdict;
      layout_.guessed = layout_.guessed || verdict == Verdict::narrow_and_unmeasured ||
                        verdict == Verdict::wide_and_unmeasured;
      const Members members = scheduler_.members(groups[step]);
      for (std::uint32_t member = 0; member < members.size(); ++member) {
        const std::uint32_t* number = number_of(*members[member]);
        if (number == nullptr) continue;
        if (tasks_[*number].has_params) segment.changing.push_back({*number, step, member});
        add_footprint(*number, segment, accesses);
      }
    }
    for (const auto& [range, access] : accesses) segment.accesses.push_back(access);
    std::ranges::sort(segment.arrays);
    segment.arrays.erase(std::ranges::unique(segment.arrays).begin(), segment.arrays.end());
  }

  void add_footprint(std::uint32_t number, Segment& segment, std::map<Range, Access>& accesses) const {
    const Request& request = requests_[number];
    segment.barrier = segment.barrier || request.barrier;
    for (const Stream stream : request.streams) {
      if (std::ranges::count(segment.streams, stream) == 0) segment.streams.push_back(stream);
    }
    if (std::holds_alternative<Replay>(request.work))
      segment.current_streams = std::max(segment.current_streams, CurrentStreams::followed);
    if (request.kernel != nullptr && request.kernel->twin != nullptr)
      segment.current_streams = CurrentStreams::shared;
    for (const OwnedOperand& owned : tasks_[number].operands) {
      const Operand operand = owned.get();
      if (operand.kind == Operand::Kind::array && view_of(operand).storage)
        segment.arrays.push_back(view_of(operand).storage.get());
    }
    for (const Access& access : request.accesses) {
      if (tasks_[number].is_param(access)) continue;
      Access& merged = accesses.try_emplace(access.range, Access{.range = access.range, .hint = access.hint})
                           .first->second;
      merged.writes = merged.writes || access.writes;
    }
  }

  Core& core_;
  std::span<const RecordedTask> tasks_;
  std::vector<Request> requests_;
  TaskGraph graph_;
  Scheduler scheduler_;
  std::unordered_map<const TaskRecord*, std::uint32_t> numbers_;
  PlanLayout layout_;
};

}  // namespace

PlanLayout lay_out_plan(Core& core, std::span<const RecordedTask> tasks, const Bindings& bindings) {
  return Planner(core, tasks, bindings).lay_out();
}

}  // namespace abreast::detail
