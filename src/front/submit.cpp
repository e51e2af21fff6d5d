#include <algorithm>
#include <utility>

#include "engine/hold.hpp"
#include "front/joining.hpp"
#include "front/recording.hpp"
#include "front/storage.hpp"

namespace abreast::detail {
namespace {

void warn_if_in_turn(Core& core, const Scope& scope, const Request& request) {
  const bool in_turn = (scope.urgent || request.priority == Priority::urgent) && scope.hold == nullptr &&
                       !request.streams.empty() && request.owes_streams &&
                       is<Launch, Callback, Replay, Rerun>(request.operation);
  if (!in_turn || core.said_urgent_in_turn.exchange(true)) return;
  scope.warn(
      "An urgent task uses another library's memory outside a concurrent scope, so it waits for all that "
      "is on that library's stream. Put it in one scope with the work that it is to pass, or use "
      "abreast::asarray.");
}

void announce_sharing(Core& core, const Scope& scope, const Request& request) {
  if (scope.hold != nullptr && scope.hold->before_first_debt && !request.streams.empty() &&
      request.owes_streams)
    std::exchange(scope.hold->before_first_debt, {})(core);
}

Task submit_built(Core& core, const TaskCall& call, Request& request, const Scope& scope) {
  if (is<BodyCall>(call)) request.outcome = std::make_shared<Outcome>();
  const TaskId id = submit(core, request, scope);
  return Handles::task(core, id, std::move(request.outcome));
}

}  // namespace

Task submit(Core& core, const TaskCall& call, std::string_view name, Operands operands) {
  const Scope& scope = this_thread_scope();
  if (scope.recording != nullptr) {
    scope.recording->add(core, call, name, operands, scope.urgent);
    return Handles::task(core, 0);
  }
  if (std::ranges::any_of(operands, param_of)) {
    // Outside a plan a Param gives the value that it has now.
    Recording one;
    one.add(core, call, name, operands, scope.urgent);
    const auto values = std::make_shared<const Bindings>(one.params);  // kept until the task is in the graph
    Request request = one.request(0, values);
    return submit_built(core, call, request, scope);
  }
  Request request;  // braces would clear all its inline storage, a tenth of a launch's cost
  request.name = name;
  std::visit([&](const auto& each) { build(core, each, operands, request); }, call);
  return submit_built(core, call, request, scope);
}

TaskId submit(Core& core, Request& request, const Scope& scope) {
  if ((scope.language != nullptr || !request.streams.empty()) && joins_capture(core, request)) return 0;
  std::optional<PausedWatch> paused;
  if (scope.watched != nullptr) {
    show_to_watch(core, request);
    paused.emplace();
  }
  if (request.current_streams != CurrentStreams::ignored || core.foreign_graphs.any())
    add_current_streams(core, request);
  warn_if_in_turn(core, scope, request);
  if (!core.engine().settings.serial) announce_sharing(core, scope, request);
  if (!request.witnesses.empty()) tell_witnesses(core, request);
  return core.engine().settings.serial ? run_each_alone(core, {&request, 1})
                                       : core.engine().submissions.submit(scope, request);
}

TaskId submit_together(Core& core, std::span<Request> requests, bool as_one_window) {
  const Scope& scope = this_thread_scope();
  if (scope.watched != nullptr) scope.watched->has_other_tasks = true;
  for (Request& request : requests) {
    add_current_streams(core, request);
    if (!as_one_window) warn_if_in_turn(core, scope, request);
    announce_sharing(core, scope, request);
  }
  for (Request& request : requests) tell_witnesses(core, request);
  if (!core.engine().settings.serial)
    return core.engine().submissions.submit_together(scope, requests, as_one_window);
  scope.put_off_signals();
  return run_each_alone(core, requests);
}

void add_current_streams(Core& core, Request& request) {
  CurrentStreams use = std::exchange(request.current_streams, CurrentStreams::ignored);
  if (core.foreign_graphs.may_touch(request)) use = CurrentStreams::shared;
  if (use == CurrentStreams::ignored) return;
  if (use == CurrentStreams::shared) request.add_stream(nullptr);
  if (request.streams.empty()) request.owes_streams = false;

  Language* const language = this_thread_scope().language;
  if (language == nullptr || !core.info().is_gpu) return;
  LibraryStreams streams;
  std::shared_ptr<const void> owner;
  language->read_current_streams(core.device(), streams, &owner);
  for (const LibraryStream& each : streams) request.add_stream(each.stream);
  if (owner) request.owned.push_back({std::move(owner)});
}

Core& choose_core(Core* given, Operands operands, const Queue& queue) {
  if (given != nullptr) return *given;
  if (Handles::state(queue)) return Handles::state(queue)->engine.core;
  for (const Operand& each : operands) {
    const OwnedOperand value = param_of(each) != nullptr ? param_of(each)->get() : OwnedOperand(each);
    const Operand operand = value.get();
    if (operand.kind == Operand::Kind::array && view_of(operand).storage)
      return view_of(operand).storage->core;
  }
  const Recording* recording = this_thread_scope().recording;
  return recording != nullptr && recording->core != nullptr ? *recording->core : default_core();
}

}  // namespace abreast::detail
