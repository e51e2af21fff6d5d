#include "runtime/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/core.hpp"

namespace abreast::detail {

Request RecordedTask::request(const Bindings& bindings) const {
  boost::container::small_vector<Operand, 16> given;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Operand operand = operands[index].get();
    given.push_back(params[index] < 0
                        ? operand
                        : bound(operand, bindings.values[static_cast<std::size_t>(params[index])]));
  }
  Request built{.name = name, .priority = urgent ? Priority::urgent : Priority::ordinary};
  build({given.data(), given.size()}, built);
  return built;
}

void Recording::add(Core& task_core, std::string_view name, std::span<const Operand> operands,
                    BuildRequest build, bool urgent) {
  if (core != nullptr && core != &task_core) {
    throw ArgumentError(
        fmt::format("This plan is for {}, but a task in it is for {}. Record a plan for each device.",
                    core->info().id, task_core.info().id));
  }
  RecordedTask task{
      .name = std::string(name), .operands = {}, .params = {}, .urgent = urgent, .build = std::move(build)};
  std::vector<const ParamState*> own_params;
  for (const Operand& operand : operands) {
    task.operands.emplace_back(operand);
    task.params.push_back(param_of(operand) == nullptr ? -1 : static_cast<std::int32_t>(own_params.size()));
    if (param_of(operand) != nullptr) own_params.push_back(param_of(operand));
  }
  const Request request = task.request(Bindings(own_params));

  for (std::int32_t& number : task.params) {
    if (number < 0) continue;
    const ParamState* param = own_params[static_cast<std::size_t>(number)];
    const auto [entry, added] = param_numbers_.try_emplace(param, static_cast<std::int32_t>(params.size()));
    if (added) params.push_back(param);
    number = entry->second;
    task.has_params = true;
  }
  accesses_.insert(accesses_.end(), request.accesses.begin(), request.accesses.end());
  if (request.barrier) accesses_.push_back({.range = all_memory, .writes = true});
  core = &task_core;
  tasks.push_back(std::move(task));
}

void Recording::append(const Recording& other, bool urgent) {
  frozen.insert(frozen.end(), other.frozen.begin(), other.frozen.end());
  for (const RecordedTask& task : other.tasks) {
    std::vector<Operand> operands;
    operands.reserve(task.operands.size());
    for (const OwnedOperand& operand : task.operands) operands.push_back(operand.get());
    add(*other.core, task.name, operands, task.build, urgent || task.urgent);
  }
}

void Recording::check_host_access(const Access& access) const {
  const auto conflicts = [&](const Access& recorded) {
    return (recorded.writes || access.writes) && recorded.range.overlaps(access.range);
  };
  if (std::ranges::any_of(accesses_, conflicts)) throw_only_recorded();
}

void throw_nested_recording() {
  throw StateError(
      "record was called inside record. Record the inner plan first; its run() can then be recorded.");
}

void throw_only_recorded() {
  throw StateError(
      "This waits for work that is only recorded, and recording runs nothing. Wait after plan.run(), "
      "or do it in a host_task of the plan. Work that joined another library's capture runs at that graph's "
      "replays.");
}

}  // namespace abreast::detail
