// Host tasks and stream callbacks.

#include <fmt/core.h>

#include "front/recording.hpp"
#include "front/requests.hpp"

namespace abreast::detail {

void build(Core& core, const BodyCall& call, Operands operands, Request& request) {
  const std::shared_ptr<HostQueue>& queue = Handles::state(call.queue);
  if (queue && &queue->engine.core != &core) {
    throw ArgumentError(
        fmt::format("{}: its queue is for {}, but the task is for {}. Make a queue on each runtime.",
                    request.name, queue->engine.info.id, core.info().id));
  }
  if (call.is_callback) request.current_streams = CurrentStreams::followed;
  add_declared(request, core, operands, 0, call.reads);
  if (call.captured) {
    request.operation = Replay{request.keep(call)->captured.get()};
    return;
  }
  TaskFunction* function = request.keep(
      TaskFunction{call.body, call.if_skipped, queue, {request.accesses.begin(), request.accesses.end()}});
  request.operation = call.is_callback ? Operation(Callback{function, call.whole_gpu, call.default_stream})
                                       : HostTask{function};
}

void build(Core& core, JoinCall /*call*/, Operands operands, Request& request) {
  add_declared(request, core, operands, 0, 0);
}

void build(Core& core, ResultCall call, Operands operands, Request& request) {
  add_declared(request, core, operands, 0, 0);
  request.barrier = call.callback == 0;
  request.after.push_back({call.callback});
}

void capture(Core& core, BodyCall& call, std::string_view name, Operands operands) {
  if (std::ranges::any_of(operands, param_of)) {
    throw ArgumentError(fmt::format(
        "{}: a captured task cannot follow a Param, since its addresses are fixed. Leave capture off.",
        name));
  }
  core.check_alive();
  const Scope& scope = this_thread_scope();
  Request declared{.name = name};
  add_declared(declared, core, operands, 0, call.reads);
  const RunningTask running{.kind = RunningTask::Kind::capture,
                            .name = name,
                            .declared = declared.touched(),
                            .frozen = &scope.recording->frozen};
  const Share share =
      share_for(scope.urgent ? Priority::urgent : Priority::ordinary, call.whole_gpu, core.reserved());
  const ScopeChange inside({.thread = scope.thread, .running = &running});
  call.captured = core.device().capture(*call.body, share);
}

Task submit_host_task(Core* core, Body body, const HostTaskOptions& options) {
  std::vector<Operand> operands;
  Handles::append_declared(operands, options);
  BodyCall call{.body = std::make_shared<const Body>(std::move(body)),
                .reads = options.reads.size(),
                .queue = options.queue};
  if (options.if_skipped)
    call.if_skipped = std::make_shared<decltype(options.if_skipped)>(options.if_skipped);
  const std::string_view name = options.name.empty() ? "host task" : std::string_view(options.name);
  return submit(choose_core(core, operands, options.queue), std::move(call), name, operands);
}

Task submit_callback(Core* core, Body body, const TaskOptions& options) {
  std::vector<Operand> operands;
  Handles::append_declared(operands, options);
  BodyCall call{std::make_shared<const Body>(std::move(body)), options.reads.size(), true, options.whole_gpu,
                options.default_stream};
  const std::string_view name = options.name.empty() ? "stream callback" : std::string_view(options.name);
  Core& chosen = choose_core(core, operands);
  if (options.capture && this_thread_scope().recording != nullptr) capture(chosen, call, name, operands);
  return submit(chosen, std::move(call), name, operands);
}

void count_as_written(const Task& task, const Operand* array) {
  // A recorded callback has not returned its array yet, and one that failed never will.
  if (array == nullptr && Handles::id(task) != 0) return;
  submit(*Handles::core(task), ResultCall{Handles::id(task)}, ResultCall::name,
         {array, array == nullptr ? 0U : 1U});
}

}  // namespace abreast::detail
