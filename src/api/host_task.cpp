#include "abreast/host_task.hpp"

#include "api/handles.hpp"
#include "api/runtimes.hpp"
#include "runtime/dispatch.hpp"

namespace abreast::detail {
namespace {

template <class Options>
std::vector<Operand> operands_of(const Options& options) {
  std::vector<Operand> operands;
  Handles::append(operands, options.reads);
  Handles::append(operands, options.writes);
  return operands;
}

}  // namespace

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

Task submit_host_task(Core* given, Body body, const HostTaskOptions& options) {
  const Scope& scope = this_thread_scope();
  const std::vector<Operand> operands = operands_of(options);
  const std::shared_ptr<HostQueue>& queue = Handles::state(options.queue);
  const std::string_view name = options.name.empty() ? "host task" : std::string_view(options.name);
  Core& core = choose_core(given == nullptr && queue ? &queue->core : given, operands, scope);
  BodyCall call{&core, Runner::host, options.reads.size(), std::make_shared<const Body>(std::move(body)),
                queue};
  if (options.if_skipped) call.if_skipped = std::make_shared<const IfSkipped>(options.if_skipped);
  return submit_body(std::move(call), scope, name, operands);
}

Task submit_callback(Core* given, Body body, const TaskOptions& options) {
  const Scope& scope = this_thread_scope();
  const std::vector<Operand> operands = operands_of(options);
  const std::string_view name = options.name.empty() ? "stream callback" : std::string_view(options.name);
  BodyCall call{&choose_core(given, operands, scope), Runner::stream, options.reads.size(),
                std::make_shared<const Body>(std::move(body))};
  call.whole_gpu = options.whole_gpu;
  call.default_stream = options.default_stream;
  if (options.capture && scope.recording != nullptr) call.capture(scope, name, operands);
  return submit_body(std::move(call), scope, name, operands);
}

void count_as_written(const Task& task, const Operand* array) {
  // A recorded callback has not returned its array yet, and one that failed never will.
  if (array == nullptr && Handles::id(task) != 0) return;
  submit_as_written(*Handles::core(task), this_thread_scope(), Handles::id(task),
                    {array, array == nullptr ? 0U : 1U});
}

}  // namespace abreast::detail
