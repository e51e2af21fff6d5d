#include "runtime/joining.hpp"

#include <fmt/core.h>

#include "runtime/core.hpp"

namespace abreast::detail {
namespace {

std::string_view name_of(const Request& request) {
  return request.name.empty() && request.kernel != nullptr ? request.kernel->name() : request.name;
}

void check_joins(const Capture& capture, const Request& request) {
  const char* why = request.why_not_capturable;
  if (why == nullptr && (request.runner == Runner::host || request.runner == Runner::caller))
    why = "It runs on the host, and a replay would leave it out. Submit it before or after the capture.";
  if (why == nullptr && std::holds_alternative<Replay>(request.work))
    why = "It was recorded with capture on, and is a graph itself. Record it with capture off.";
  if (why != nullptr) capture.refuse(name_of(request), why);
}

// A replay cannot wait for a task, so those that it must follow are finished now.
void finish_earlier_tasks(Core& core, const Scope& scope, const Request& request) {
  if (request.barrier) return core.wait(scope, Access{.range = all_memory, .writes = true});
  for (const Access& access : request.accesses) core.wait(scope, access);
}

void call_body(Core& core, const Scope& scope, const Request& request, Stream stream) {
  const Extras& extras = *request.extras;
  const RunningTask running{.kind = RunningTask::Kind::joined,
                            .name = request.name,
                            .declared = extras.declared,
                            .bindings = extras.bindings.get()};
  const ScopeChange inside({.thread = scope.thread, .running = &running});
  core.device().call(*extras.body, stream);
}

}  // namespace

void Capture::refuse(std::string_view task, std::string_view why) const {
  throw StateError(fmt::format("{}: {} is capturing a CUDA graph, and this cannot join the capture. {}", task,
                               on.library, why));
}

std::optional<Capture> find_capture(Core& core, const Scope& scope, std::span<const Stream> named) {
  // A callback may be in a capture of our own, and cannot submit in any case.
  const bool in_callback = scope.running != nullptr && scope.running->kind != RunningTask::Kind::on_host;
  if (!core.info().is_gpu || in_callback || core.forked()) return std::nullopt;
  LibraryStreams streams;
  if (scope.language != nullptr) scope.language->add_capturable_streams(core, streams);
  for (const Stream stream : named) {
    if (stream != nullptr && std::ranges::count(streams, stream, &LibraryStream::stream) == 0)
      streams.push_back({stream, "another library"});
  }
  for (const LibraryStream& each : streams) {
    if (auto graph = core.device().foreign_graph(each.stream)) return Capture{std::move(graph), each};
  }
  return std::nullopt;
}

std::optional<Capture> capture_for(Core& core, const Scope& scope, const Request& request) {
  auto capture = find_capture(core, scope, {request.streams.data(), request.streams.size()});
  if (capture && !request.owes_streams && request.streams.empty() &&
      request.current_streams == CurrentStreams::ignored && !core.foreign_graphs.may_touch(request))
    capture.reset();
  return capture;
}

void join(Core& core, const Scope& scope, const Capture& capture, std::span<Request> requests) {
  for (const Request& request : requests) check_joins(capture, request);
  for (const Request& request : requests) finish_earlier_tasks(core, scope, request);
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
    if (auto* launch = std::get_if<Launch>(&request.work))
      launch->arguments = {request.arguments.data(), request.arguments.size()};
    request.runner == Runner::stream ? call_body(core, scope, request, capture.on.stream)
                                     : capture.graph->add(request.work, capture.on.stream);
    for (const Stream branch : branches) capture.graph->order(capture.on.stream, branch);
  }
}

void refuse_in_capture(Core& core, const Scope& scope, std::string_view what) {
  if (const auto capture = find_capture(core, scope))
    capture->refuse(what, "Part of it runs on the host, and a replay would leave that out. Call it outside.");
}

}  // namespace abreast::detail
