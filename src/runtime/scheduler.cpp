#include "runtime/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace abreast::detail {
namespace {

// A pinned copy over PCIe 5; memory on the device itself is about fifty times as fast.
constexpr float copied_bytes_per_us = 45'000;

std::string shape(Dim3 size) {
  if (size.z != 1) return fmt::format("{}x{}x{}", size.x, size.y, size.z);
  return size.y != 1 ? fmt::format("{}x{}", size.x, size.y) : std::to_string(size.x);
}

std::string cause(Via via) {
  switch (via.kind) {
    case Via::Kind::argument:
      return fmt::format(" for argument {}", via.index + 1);
    case Via::Kind::reads:
      return fmt::format(" for reads[{}]", via.index);
    case Via::Kind::writes:
      return fmt::format(" for writes[{}]", via.index);
    case Via::Kind::variable:
      return " for a module variable";
    case Via::Kind::source:
      return " for its source";
    case Via::Kind::destination:
      return " for its destination";
    case Via::Kind::everything:
      return " for memory that a struct or a pointer table may reach";
    default:
      return "";
  }
}

}  // namespace

std::span<const Group> Scheduler::group(Members wave, const BatchPolicy& policy) {
  if (wave.size() == 1) {
    static constexpr Group only{.size = 1};
    wave.front()->position = 0;
    estimate_duration(*wave.front());
    order_.assign(1, wave.front());
    return {&only, 1};
  }
  batcher_.clear();
  std::uint32_t position = 0;
  for (TaskRecord* task : wave) {
    task->position = position++;
    estimate_duration(*task);
    Candidate next = candidate(*task);
    follows_.clear();
    for (const Dependency& dependency : task->dependencies) {
      const TaskRecord* earlier = tasks_.find(dependency.task);
      if (earlier == nullptr) continue;
      if (earlier->stage == Stage::held) {
        follows_.push_back(earlier->position);
      } else {
        next.delay_us = std::max(next.delay_us, earlier->duration_us);
      }
    }
    batcher_.add(next, follows_);
  }

  const auto groups = batcher_.group(policy);
  order_.resize(wave.size());
  std::ranges::transform(batcher_.order(), order_.begin(),
                         [&](std::uint32_t number) { return wave[number]; });
  return groups;
}

void Scheduler::estimate_duration(TaskRecord& task) const {
  if (std::holds_alternative<Launch>(task.work)) {
    task.duration_us = durations(task).estimate();
  } else if (const auto* copy = std::get_if<Copy>(&task.work)) {
    task.duration_us = static_cast<float>(copy->bytes) / copied_bytes_per_us;
  }
}

Candidate Scheduler::candidate(const TaskRecord& task) const {
  const auto* launch = std::get_if<Launch>(&task.work);
  if (launch == nullptr) return {.duration_us = task.duration_us};
  const DeviceKernel& kernel = *launch->kernel;
  const std::uint64_t blocks = launch->grid.count();
  const bool batchable =
      kernel.batch_capacity != 0 && !launch->cooperative && launch->block.count() <= kernel.batch_max_threads;
  return {.kernel = batchable ? &kernel : nullptr,
          .block = launch->block,
          .blocks = blocks,
          .capacity = kernel.batch_capacity,
          .narrow = blocks <= device_.sms,
          .priority = task.priority,
          .duration_us = task.duration_us};
}

Durations& Scheduler::durations(const TaskRecord& launch) const {
  return launch.kernel->durations[std::get<Launch>(launch.work).grid.count() <= device_.sms ? 1 : 0];
}

const Needs& Scheduler::needs(Members members, Stage stage) {
  needs_.clear();
  for (const TaskRecord* task : members) {
    for (const Dependency& dependency : task->dependencies) {
      const TaskRecord* earlier = tasks_.find(dependency.task);
      if (earlier != nullptr && earlier->stage == stage) needs_.add(earlier->at, dependency.via);
    }
  }
  return needs_;
}

Work Scheduler::work(Members members) {
  if (members.size() == 1) return members.front()->skipped ? Join{} : members.front()->work;
  launches_.clear();
  for (const TaskRecord* task : members) {
    if (!task->skipped) launches_.push_back(std::get_if<Launch>(&task->work));
  }
  if (launches_.empty()) return Join{};
  if (launches_.size() == 1) return *launches_.front();
  return Batch{launches_};
}

std::vector<StoredStep> Scheduler::lay_out(std::span<const Group> groups,
                                           const std::function<Share(const TaskRecord&)>& share_of,
                                           std::string* text) {
  Lanes lanes;
  std::vector<Mark> after;
  std::vector<StoredStep> steps;
  steps.reserve(groups.size());
  for (const Group& group : groups) {
    const Members tasks = members(group);
    needs(tasks, Stage::held);
    const float duration_us = tasks.front()->duration_us;
    const Mark at =
        lanes.place(lanes.choose(needs_, duration_us, {{}, graph_lanes}).lane, needs_, duration_us, after);
    for (TaskRecord* task : tasks) task->at = at;
    const Step step{.work = work(tasks), .at = at, .after = after, .share = share_of(*tasks.front())};
    steps.emplace_back(step);
    if (text != nullptr) *text += describe(step, tasks, group.verdict);
  }
  return steps;
}

std::string Scheduler::describe(const Step& step, Members members, Verdict verdict) const {
  const TaskRecord& first = *members.front();
  std::string line = fmt::format("  lane {} step {}: {}", step.at.lane, step.at.count, first.name());
  if (const auto* batch = std::get_if<Batch>(&step.work)) {
    line += fmt::format(", a batch of {} with blocks of {}", batch->members.size(),
                        shape(batch->members[0]->block));
  } else if (const auto* launch = std::get_if<Launch>(&step.work)) {
    line += fmt::format("[{}, {}]{}", shape(launch->grid), shape(launch->block), why_alone(first, verdict));
  } else if (const auto* copy = std::get_if<Copy>(&step.work)) {
    line += fmt::format(", {} bytes", copy->bytes);
  } else if (first.skipped) {
    line += ", skipped";
  }
  if (first.priority != Priority::ordinary)
    line += first.priority == Priority::urgent ? "; urgent" : "; needed by urgent work";
  for (const auto& need : needs_.all()) {
    if (std::ranges::find(step.after, need.mark) == step.after.end()) continue;
    line += fmt::format("; waits on lane {} step {}{}", need.mark.lane, need.mark.count, cause(need.via));
  }
  return line + '\n';
}

std::string Scheduler::why_alone(const TaskRecord& task, Verdict verdict) const {
  const auto* launch = std::get_if<Launch>(&task.work);
  std::string reason;
  if (launch->cooperative) {
    reason = "is a cooperative launch";
  } else if (launch->kernel->batch_capacity == 0) {
    reason = launch->kernel->unbatchable;
  } else if (launch->block.count() > launch->kernel->batch_max_threads) {
    reason = "would need too many registers for a block of this size";
  } else if (verdict == Verdict::runs_long) {
    reason =
        fmt::format("runs for about {:.0f} us, and a batch ends with its slowest member", task.duration_us);
  } else if (verdict == Verdict::wide_and_unmeasured) {
    reason = "has more blocks than there are SMs, and has not been timed yet";
  }
  return reason.empty() ? reason : ", not batched: it " + reason;
}

}  // namespace abreast::detail
