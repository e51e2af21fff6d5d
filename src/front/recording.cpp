#include "front/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <utility>

#include "front/requests.hpp"
#include "front/storage.hpp"

namespace abreast::detail {

namespace {

// `value_of` gives the Param that an operand is, by the operand's number.
template <class ValueOf>
Request request_for(Core& core, const RecordedTask& task, const ValueOf& value_of) {
  boost::container::small_vector<Operand, 16> given;
  for (const OwnedOperand& owned : task.operands) {
    Operand operand = owned.get();
    if (param_of(operand) != nullptr) operand = bound(operand, value_of(given.size()));
    given.push_back(operand);
  }
  Request request{.name = task.name, .priority = task.urgent ? Priority::urgent : Priority::ordinary};
  std::visit([&](const auto& call) { build(core, call, {given.data(), given.size()}, request); }, task.call);
  return request;
}

}  // namespace

Request Recording::request(std::size_t task, const SharedBindings& bindings) const {
  Request built = request_for(*core, tasks[task], [&](std::size_t operand) -> const OwnedOperand& {
    return bindings->values[static_cast<std::size_t>(tasks[task].params[operand])];
  });
  if (TaskFunction* function = function_of(built.operation)) function->bindings = bindings;
  return built;
}

void Recording::add(Core& task_core, const TaskCall& call, std::string_view name, Operands operands,
                    bool urgent) {
  if (core != nullptr && core != &task_core) {
    throw ArgumentError(
        fmt::format("This plan is for {}, but a task in it is for {}. Record a plan for each device.",
                    core->info().id, task_core.info().id));
  }
  RecordedTask task{call, std::string(name), urgent,
                    std::vector<OwnedOperand>(operands.begin(), operands.end())};
  std::list<OwnedOperand> present;
  const Request request = request_for(task_core, task, [&](std::size_t operand) -> const OwnedOperand& {
    return present.emplace_back(param_of(operands[operand])->get());
  });
  for (std::size_t index = 0; index < operands.size() && !present.empty(); ++index) {
    const ParamState* param = param_of(operands[index]);
    if (param != nullptr && param_numbers_.try_emplace(param, params.size()).second) params.push_back(param);
    task.params.push_back(param != nullptr ? param_numbers_[param] : -1);
  }
  accesses_.insert(accesses_.end(), request.accesses.begin(), request.accesses.end());
  has_barrier_ = has_barrier_ || request.barrier;
  core = &task_core;
  tasks.push_back(std::move(task));
}

void Recording::append(const Recording& other, bool urgent) {
  frozen.insert(frozen.end(), other.frozen.begin(), other.frozen.end());
  for (const RecordedTask& task : other.tasks) {
    std::vector<Operand> operands;
    operands.reserve(task.operands.size());
    for (const OwnedOperand& operand : task.operands) operands.push_back(operand.get());
    add(*other.core, task.call, task.name, operands, urgent || task.urgent);
  }
}

bool Recording::conflicts_with(const Access& access) const {
  return std::ranges::any_of(accesses_, [&](const Access& recorded) {
    return (recorded.writes || access.writes) && recorded.range.overlaps(access.range);
  });
}

void Recording::check_host_access(const Access& access) const {
  if ((has_barrier_ && access.range.overlaps(all_memory)) || conflicts_with(access)) throw_only_recorded();
}

std::vector<std::shared_ptr<ParamState>> Recording::separate_params() {
  std::vector<std::shared_ptr<ParamState>> separate;
  params.clear();
  for (RecordedTask& task : tasks) {
    for (std::size_t index = 0; index < task.params.size(); ++index) {
      Operand operand = task.operands[index].get();
      if (param_of(operand) == nullptr) continue;
      task.params[index] = static_cast<std::int32_t>(params.size());
      operand.data = separate.emplace_back(std::make_shared<ParamState>(param_of(operand)->get())).get();
      task.operands[index] = OwnedOperand(operand);
      params.push_back(separate.back().get());
    }
  }
  return separate;
}

void fix_size(const ParamState& param, std::string_view task) {
  Recording* const recording = this_thread_scope().recording;
  if (recording == nullptr) return;
  // It must not keep the present array alive.
  const OwnedOperand present = param.get();
  View sized = view_of(present.get());
  sized.storage.reset();
  recording->frozen.push_back(
      {param.shared_from_this(), OwnedOperand(as_operand(sized)), std::string(task), true});
}

void throw_only_recorded() {
  throw StateError(
      "This waits for work that is only recorded, and recording runs nothing. Wait after plan.run(), "
      "or do it in a host_task of the plan. Work that joined another library's capture runs at that graph's "
      "replays.");
}

}  // namespace abreast::detail
