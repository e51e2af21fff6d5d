#include "runtime/bodies.hpp"

#include <fmt/core.h>

#include "runtime/arguments.hpp"
#include "runtime/dispatch.hpp"

namespace abreast::detail {

void BodyCall::capture(const Scope& scope, std::string_view name, std::span<const Operand> operands) {
  if (std::ranges::any_of(operands, param_of)) {
    throw ArgumentError(fmt::format(
        "{}: a captured task cannot follow a Param, since its addresses are fixed. Leave capture off.",
        name));
  }
  core->check_alive();
  Request declared{.name = name};
  add_declared(declared, *core, operands, 0, reads);
  const RunningTask running{.kind = RunningTask::Kind::capture,
                            .name = name,
                            .declared = {declared.accesses.data(), declared.accesses.size()},
                            .frozen = &scope.recording->frozen};
  const Share share =
      share_for(scope.urgent ? Priority::urgent : Priority::ordinary, whole_gpu, core->conditions().reserved);
  const ScopeChange inside({.thread = scope.thread, .running = &running});
  captured = core->device().capture(*body, share);
}

void BodyCall::operator()(std::span<const Operand> operands, Request& request) const {
  if (queue && &queue->core != core) {
    throw ArgumentError(
        fmt::format("{}: its queue is for {}, but the task is for {}. Make a queue on each runtime.",
                    request.name, queue->core.info().id, core->info().id));
  }
  if (runner == Runner::stream) request.current_streams = CurrentStreams::followed;
  add_declared(request, *core, operands, 0, reads);
  Extras& extras = request.more();
  if (captured) {
    request.work = Replay{captured.get()};
    extras.owned = std::make_shared<BodyCall>(*this);
    return;
  }
  request.runner = runner;
  extras.body = body;
  extras.if_skipped = if_skipped;
  extras.queue = queue;
  extras.whole_gpu = whole_gpu;
  extras.default_stream = default_stream;
  extras.outcome = outcome;
  extras.declared.assign(request.accesses.begin(), request.accesses.end());
}

void submit_as_written(Core& core, const Scope& scope, TaskId callback, std::span<const Operand> arrays) {
  const auto build = [&core, callback](std::span<const Operand> operands, Request& request) {
    add_declared(request, core, operands, 0, 0);
    request.barrier = callback == 0;
    request.more().after.push_back(callback);
  };
  dispatch(core, scope, "a callback's result", arrays, build);
}

}  // namespace abreast::detail
