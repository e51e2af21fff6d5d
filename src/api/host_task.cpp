#include "abreast/host_task.hpp"

#include <fmt/core.h>

#include "api/handles.hpp"
#include "api/runtimes.hpp"
#include "runtime/arguments.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail {
namespace {

// A host task or a stream callback, but for its operands: the reads, then the writes.
struct BodyCall {
  Core* core = nullptr;
  Runner runner = Runner::host;
  std::size_t reads = 0;
  std::shared_ptr<const Body> body{};
  std::shared_ptr<HostQueue> queue{};
  std::shared_ptr<Outcome> outcome{};
  std::shared_ptr<Graph> captured{};

  void operator()(std::span<const Operand> operands, Request& request) const {
    add_declared(request, *core, operands, 0, reads);
    Extras& extras = request.more();
    if (captured) {
      request.work = Replay{captured.get()};
      extras.owned = captured;
      return;
    }
    request.runner = runner;
    extras.body = body;
    extras.queue = queue;
    extras.outcome = outcome;
    extras.declared.assign(request.accesses.begin(), request.accesses.end());
  }
};

template <class Options>
std::vector<Operand> operands_of(const Options& options) {
  std::vector<Operand> operands;
  Handles::append(operands, options.reads);
  Handles::append(operands, options.writes);
  return operands;
}

Core& choose_core(Core* given, std::span<const Operand> operands, const Scope& scope) {
  if (given == nullptr) given = core_of(operands);
  if (given == nullptr && scope.recording != nullptr) given = scope.recording->core;
  return given != nullptr ? *given : default_core();
}

Task submit_body(BodyCall call, const Scope& scope, std::string_view name,
                 std::span<const Operand> operands) {
  if (scope.recording == nullptr) call.outcome = std::make_shared<Outcome>();
  return Handles::task(*call.core, dispatch(*call.core, scope, name, operands, call), call.outcome);
}

std::shared_ptr<Graph> capture(Core& core, const Body& body, std::string_view name,
                               std::span<const Operand> operands) {
  if (std::ranges::any_of(operands, param_of)) {
    throw ArgumentError(fmt::format(
        "{}: a captured task cannot follow a Param, since its addresses are fixed. Leave capture off.",
        name));
  }
  const RunningTask running{.name = name};
  const ScopeChange inside({.thread = this_thread_scope().thread, .running = &running});
  return core.device().capture(body);
}

}  // namespace

Task submit_host_task(Core* given, Body body, const HostTaskOptions& options) {
  const Scope& scope = this_thread_scope();
  const std::vector<Operand> operands = operands_of(options);
  const std::shared_ptr<HostQueue>& queue = Handles::state(options.queue);
  const std::string_view name = options.name.empty() ? "host task" : std::string_view(options.name);
  Core& core = choose_core(given == nullptr && queue ? &queue->core : given, operands, scope);
  if (queue && &queue->core != &core) {
    throw ArgumentError(
        fmt::format("{}: its queue is for {}, but the task is for {}. Make a queue on each runtime.", name,
                    queue->core.info().id, core.info().id));
  }
  return submit_body(
      {&core, Runner::host, options.reads.size(), std::make_shared<const Body>(std::move(body)), queue},
      scope, name, operands);
}

Task submit_callback(Core* given, Body body, const TaskOptions& options) {
  const Scope& scope = this_thread_scope();
  const std::vector<Operand> operands = operands_of(options);
  const std::string_view name = options.name.empty() ? "stream callback" : std::string_view(options.name);
  BodyCall call{&choose_core(given, operands, scope), Runner::stream, options.reads.size(),
                std::make_shared<const Body>(std::move(body))};
  if (options.capture && scope.recording != nullptr)
    call.captured = capture(*call.core, *call.body, name, operands);
  return submit_body(std::move(call), scope, name, operands);
}

void count_as_written(const Task& task, const Operand& array) {
  Core& core = *Handles::core(task);
  const Scope& scope = this_thread_scope();
  const auto build = [&core, earlier = Handles::id(task)](std::span<const Operand> operands,
                                                          Request& request) {
    add_declared(request, core, operands, 0, 0);
    // In a plan the callback has no id to follow, so this follows everything.
    request.barrier = earlier == 0;
    request.more().after.push_back(earlier);
  };
  dispatch(core, scope, "a callback's result", {&array, 1}, build);
}

}  // namespace abreast::detail
