#include "front/joining.hpp"

#include <fmt/core.h>

namespace abreast::detail {
namespace {

void check_joins(const Capture& capture, const Request& request) {
  const char* why = request.why_not_capturable;
  if (why == nullptr && is<HostTask>(request.operation))
    why = "It runs on the host, and a replay would leave it out. Submit it before or after the capture.";
  if (why == nullptr && is<Replay>(request.operation))
    why = "It was recorded with capture on, and is a graph itself. Record it with capture off.";
  if (why != nullptr) capture.refuse(request.shown_name(), why);
}

// A replay cannot wait for a task, so those that it must follow are finished now.
void finish_earlier_tasks(Core& core, const Request& request) {
  Waits& waits = core.engine().waits;
  if (request.barrier) return waits.wait(Access{.range = all_memory, .writes = true}, Errors::raised);
  for (const Access& access : request.accesses) waits.wait(access, Errors::raised);
}

void call_body(Core& core, const Request& request, Stream stream) {
  const TaskFunction& function = *function_of(request.operation);
  const RunningTask running{.kind = RunningTask::Kind::joined,
                            .name = request.name,
                            .declared = function.declared,
                            .bindings = function.bindings.get()};
  const ScopeChange inside({.thread = this_thread_scope().thread, .running = &running});
  core.device().call(*function.body, stream);
}

}  // namespace

void Capture::refuse(std::string_view task, std::string_view why) const {
  throw StateError(fmt::format("{}: {} is capturing a CUDA graph, and this cannot join the capture. {}", task,
                               on.library, why));
}

std::optional<Capture> find_capture(Core& core, std::span<const Stream> named) {
  const Scope& scope = this_thread_scope();
  // A callback may be in a capture of our own, and cannot submit in any case.
  const bool in_callback = scope.running != nullptr && scope.running->kind != RunningTask::Kind::on_host;
  if (!core.info().is_gpu || in_callback || core.forked()) return std::nullopt;
  LibraryStreams streams;
  if (scope.language != nullptr) scope.language->read_current_streams(core.device(), streams, nullptr);
  for (const Stream stream : named) {
    if (stream != nullptr && std::ranges::count(streams, stream, &LibraryStream::stream) == 0)
      streams.push_back({stream, "another library"});
  }
  for (const LibraryStream& each : streams) {
    if (auto graph = each.stream != nullptr ? core.device().foreign_graph(each.stream) : nullptr)
      return Capture{std::move(graph), each};
  }
  return std::nullopt;
}

bool joins_capture(Core& core, Request& request) {
  const auto capture = find_capture(core, {request.streams.data(), request.streams.size()});
  if (!capture ||
      (!request.owes_streams && request.streams.empty() &&
       request.current_streams == CurrentStreams::ignored && !core.foreign_graphs.may_touch(request)))
    return false;
  join(core, *capture, {&request, 1});
  return true;
}

void join(Core& core, const Capture& capture, std::span<Request> requests) {
  for (const Request& request : requests) check_joins(capture, request);
  for (const Request& request : requests) finish_earlier_tasks(core, request);
  for (Request& request : requests) {
    core.foreign_graphs.note(capture.graph, request);
    // A capture may have forked, and the task takes its turn on each branch that it names.
    std::vector<Stream> branches;
    for (const Stream stream : request.streams) {
      if (stream != nullptr && stream != capture.on.stream &&
          core.device().foreign_graph(stream) == capture.graph)
        branches.push_back(stream);
    }
    for (const Stream branch : branches) capture.graph->order(branch, capture.on.stream);
    is<Callback>(request.operation)
        ? call_body(core, request, capture.on.stream)
        : capture.graph->add(work_of(request.with_arguments()), capture.on.stream);
    for (const Stream branch : branches) capture.graph->order(capture.on.stream, branch);
  }
}

void show_to_watch(Core& core, Request& request) {
  WatchedCall& watched = *this_thread_scope().watched;
  const bool uses_the_host = is<Copy>(request.operation) && std::ranges::any_of(request.owned, &Owned::ours);
  if (!is<Launch, Copy, Fill>(request.operation) || uses_the_host || !request.owes_streams ||
      request.why_not_capturable != nullptr || watched.device != &core.device()) {
    watched.has_other_tasks = true;
    return;
  }
  {
    const PausedWatch paused;
    finish_earlier_tasks(core, request);
  }
  request.current_streams = CurrentStreams::shared;
  add_current_streams(core, request);
  core.foreign_graphs.note(watched.graph, request);
  Stream last = request.streams.back();
  const auto others = std::span(request.streams.data(), request.streams.size() - 1);
  for (Stream other : others) watched.graph->order(other, last);
  watched.graph->add(work_of(request.with_arguments()), last);
  for (Stream other : others) watched.graph->order(last, other);
  request.operation = Join{};
  request.owes_streams = false;
}

void refuse_in_capture(Core& core, std::string_view what) {
  if (const auto capture = find_capture(core))
    capture->refuse(what, "Part of it runs on the host, and a replay would leave that out. Call it outside.");
}

}  // namespace abreast::detail
