#include "runtime/plan_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "runtime/core.hpp"
#include "runtime/storage.hpp"
#include "schedule/segments.hpp"
#include "schedule/sides.hpp"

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
  Planner(Core& core, std::span<const RecordedTask> tasks, const Bindings& bindings,
          const LayoutChoice& choice)
      : core_(core), tasks_(tasks), choice_(choice), scheduler_(graph_.tasks, core.info()) {
    if (choice.schedule.first_sms != 0) split_ = core.device().split(choice.schedule.first_sms, false);
    requests_.reserve(tasks.size());
    for (const RecordedTask& task : tasks) {
      Request& request = requests_.emplace_back(task.request(bindings));
      request.extras.reset();
      request.priority = Priority::ordinary;
      const Runner runner = std::exchange(request.runner, Runner::device);
      // Hints belong to the runtime's own graph, and may be touched only under its lock.
      const auto accesses = request.accesses;
      for (Access& access : request.accesses) access.hint = nullptr;
      numbers_[&graph_.add(request, 0, true)] = static_cast<std::uint32_t>(requests_.size() - 1);
      request.accesses = accesses;
      request.runner = runner;
    }
  }

  PlanLayout lay_out() {
    std::vector<SegmentNode> all = nodes();
    lend_urgency(all);
    for (const std::vector<std::uint32_t>& between_cuts : split_into_segments(all)) {
      for (const std::vector<std::uint32_t>& positions : split_by_priority(all, between_cuts)) {
        std::vector<TaskRecord*> wave;
        wave.reserve(positions.size());
        for (const std::uint32_t position : positions) {
          wave.push_back(graph_.window[position]);
          wave.back()->priority = all[position].priority;
        }
        cuts(*wave.front()) ? add_cut(*wave.front()) : add_graph(wave);
        layout_.segments.back().priority = wave.front()->priority;
        for (TaskRecord* task : wave) graph_.finish(*task);
      }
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
      const std::uint32_t* number = number_of(*task);
      if (choice_.urgent || (number != nullptr && tasks_[*number].urgent)) node.priority = Priority::urgent;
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

  // Call it once the wave has been grouped, which numbers its tasks and gives them their durations.
  std::vector<Side> sides_of(Members wave) {
    std::vector<SideNode> all(wave.size());
    for (const TaskRecord* task : wave) {
      const auto* launch = std::get_if<Launch>(&task->work);
      const bool can_move =
          launch != nullptr && task->priority == Priority::ordinary && !task->needs_whole_gpu();
      layout_.has_untimed = layout_.has_untimed || (can_move && task->duration_us == unmeasured);
      SideNode& node = all[task->position];
      if (can_move && launch->grid.count() >= core_.info().sms) node.heavy_kernel = task->kernel;
      for (const Dependency& dependency : task->dependencies) {
        if (const TaskRecord* earlier = graph_.tasks.find(dependency.task))
          node.follows.push_back(earlier->position);
      }
    }
    // A kernel's duration may come from its other uses, so it only decides which pair is preferred.
    std::vector<SideNode> known_long = all;
    for (const TaskRecord* task : wave) {
      if (task->duration_us < Tuner::heavy_us) known_long[task->position].heavy_kernel = nullptr;
    }
    std::vector<Side> sides = choose_sides(known_long);
    if (std::ranges::count(sides, Side::first) == 0) sides = choose_sides(all);
    const auto first = std::ranges::find(sides, Side::first);
    if (first != sides.end() && layout_.first_side.empty())
      layout_.first_side = wave[static_cast<std::size_t>(first - sides.begin())]->name();
    return sides;
  }

  std::string where(Priority priority) const {
    if (choice_.reserved.first == 0) return "";
    return priority == Priority::urgent ? fmt::format(", on the {} reserved SMs", choice_.reserved.first_sms)
                                        : fmt::format(", on {} SMs", choice_.reserved.rest_sms);
  }

  PlannedTask planned(const TaskRecord& task, std::uint32_t step) const {
    PlannedTask made{std::string(task.name()), step};
    for (const Dependency& dependency : task.dependencies) {
      if (const TaskRecord* earlier = graph_.tasks.find(dependency.task))
        made.follows.push_back(earlier->position);
    }
    return made;
  }

  void add_graph(Members wave) {
    const auto groups = scheduler_.group(wave, Scheduler::in_a_graph(choice_.schedule.batching));
    const std::vector<Side> sides = sides_of(wave);
    const auto share_of = [&](const TaskRecord& task) {
      const Side side = split_.first != 0 ? sides[task.position] : Side::both;
      if (side != Side::both) return side == Side::first ? split_.first : split_.rest;
      return share_for(task.priority, task.needs_whole_gpu(), choice_.reserved);
    };
    layout_.steps += groups.size();
    layout_.text += fmt::format("graph of {} tasks in {} steps{}\n", wave.size(), groups.size(),
                                where(wave.front()->priority));
    Segment& segment = layout_.segments.emplace_back();
    segment.name = graph_name(wave);
    segment.steps = scheduler_.lay_out(groups, share_of, &layout_.text);

    segment.tasks.resize(wave.size());
    std::map<Range, Access> accesses;
    for (std::uint32_t step = 0; step < groups.size(); ++step) {
      const Verdict verdict = groups[step].verdict;
      layout_.guessed = layout_.guessed || verdict == Verdict::narrow_and_unmeasured ||
                        verdict == Verdict::wide_and_unmeasured;
      const Members members = scheduler_.members(groups[step]);
      for (std::uint32_t member = 0; member < members.size(); ++member) {
        segment.tasks[members[member]->position] = planned(*members[member], step);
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
  const LayoutChoice& choice_;
  Split split_;
  std::vector<Request> requests_;
  TaskGraph graph_;
  Scheduler scheduler_;
  std::unordered_map<const TaskRecord*, std::uint32_t> numbers_;
  PlanLayout layout_;
};

}  // namespace

PlanLayout lay_out_plan(Core& core, std::span<const RecordedTask> tasks, const Bindings& bindings,
                        const LayoutChoice& choice) {
  return Planner(core, tasks, bindings, choice).lay_out();
}

}  // namespace abreast::detail
