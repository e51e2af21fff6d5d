#include "front/plan_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "engine/engine.hpp"
#include "passes/passes.hpp"
#include "program/printing.hpp"

namespace abreast::detail {
namespace {

Program program_of(const Recording& recording, const SharedBindings& bindings, bool urgent) {
  Program program;
  for (std::uint32_t task = 0; task < recording.tasks.size(); ++task) {
    const Request request = recording.request(task, bindings);
    program.add({.operation = request.with_arguments(),
                 .priority = urgent ? Priority::urgent : request.priority,
                 .barrier = request.barrier,
                 .leads = request.leads,
                 .duration_us = expected_us(request.operation, recording.core->info().sms),
                 .origin = task},
                request.name, request.touched());
  }
  return program;
}

std::string graph_name(const Program& program) {
  constexpr std::size_t max_names = 4;
  std::vector<std::string_view> names;
  for (const Node& node : program.nodes()) {
    if (std::ranges::count(names, program.name(node)) != 0) continue;
    names.push_back(names.size() < max_names ? program.name(node) : "...");
    if (names.size() > max_names) break;
  }
  return fmt::format("a plan's graph of {}", fmt::join(names, " + "));
}

std::string where(Priority priority, const Split& reserved) {
  if (reserved.first == 0) return "";
  return priority == Priority::urgent ? fmt::format(", on the {} reserved SMs", reserved.first_sms)
                                      : fmt::format(", on {} SMs", reserved.rest_sms);
}

void find_footprint(Segment& segment, const Recording& recording, const SharedBindings& bindings) {
  const Program& program = segment.graph->program();
  std::map<Range, Access> accesses;
  std::set<Stream> streams;
  std::set<const Storage*> arrays;
  for (std::uint32_t node = 0; node < program.size(); ++node) {
    if (program[node].origin == Node::added_by_a_pass) continue;
    const RecordedTask& task = recording.tasks[program[node].origin];
    const Request request = recording.request(program[node].origin, bindings);
    if (!task.params.empty()) segment.changing.push_back(node);
    segment.barrier = segment.barrier || request.barrier;
    streams.insert(request.streams.begin(), request.streams.end());
    segment.witnesses.insert(segment.witnesses.end(), request.witnesses.begin(), request.witnesses.end());
    if (is<Replay>(request.operation) && request.witnesses.empty())
      segment.current_streams = std::max(segment.current_streams, CurrentStreams::followed);
    const auto* launch = std::get_if<LaunchCall>(&task.call);
    if (launch != nullptr && Handles::loaded(launch->kernel).shares_variables)
      segment.current_streams = CurrentStreams::shared;
    for (const OwnedOperand& owned : task.operands) {
      if (owned.get().kind == Operand::Kind::array) arrays.insert(view_of(owned.get()).storage.get());
    }
    for (const Access& access : request.accesses) {
      if (task.param_of(access) >= 0) continue;
      Access& merged = accesses.try_emplace(access.range, access).first->second;
      merged.writes = merged.writes || access.writes;
      merged.via = {};
      if (merged.combs != access.combs) merged.combs = {};
    }
  }
  for (const auto& [range, access] : accesses) segment.accesses.push_back(access);
  segment.accesses.push_back(take_turn(new_turns(1)));
  segment.streams.assign(streams.begin(), streams.end());
  arrays.erase(nullptr);
  segment.arrays.assign(arrays.begin(), arrays.end());
}

}  // namespace

std::uintptr_t new_turns(std::size_t count) {
  static std::atomic<std::uintptr_t> next = all_memory.end;
  return next.fetch_add(count);
}

PlanLayout::PlanLayout(const Recording& recording, const SharedBindings& bindings, const LayoutChoice& choice)
    : heading(fmt::format("A plan of {} tasks on {}\n", recording.tasks.size(), recording.core->info().id)) {
  CostModel model{recording.core->info().sms, choice.schedule.batching, choice.reserved};
  model.fusing = recording.core->engine().settings.fusing;
  if (choice.schedule.first_sms != 0)
    model.split = recording.core->device().split(choice.schedule.first_sms, false);

  std::vector<Program> parts =
      run_passes(into_parts, program_of(recording, bindings, choice.urgent), model).parts();
  for (Program& part : parts) {
    const Node first = part[0];
    Segment& segment = segments.emplace_back(Segment{"", first.priority, first.origin});
    if (is<Callback, HostTask>(first.operation)) {
      segment.heading = fmt::format(
          "{}: {}\n", is<HostTask>(first.operation) ? "on the host" : "stream callback", part.name(first));
      continue;
    }
    segment.graph = std::make_shared<StoredGraph>(std::move(part), model);
    const Program& program = segment.graph->program();
    segment.name = graph_name(program);
    segment.heading = where(first.priority, choice.reserved);
    find_footprint(segment, recording, bindings);

    steps += program.steps.groups.size();
    for (const Node& node : program.nodes()) {
      const Verdict verdict = program.steps.groups[node.step].verdict;
      guessed =
          guessed || verdict == Verdict::narrow_and_unmeasured || verdict == Verdict::wide_and_unmeasured;
      has_untimed = has_untimed || (node.may_move() && node.duration_us == unmeasured);
      if (node.side == Side::first && first_side.empty()) first_side = program.name(node);
    }
  }
}

std::string PlanLayout::describe() const {
  std::string text = heading;
  for (const Segment& segment : segments) {
    text += !segment.graph
                ? segment.heading
                : fmt::format("graph of {}{}\n{}",
                              describe_size(segment.graph->program().size(), segment.graph->steps_in_use()),
                              segment.heading, segment.graph->describe());
  }
  return text;
}

Request Segment::request(const Recording& recording, const SharedBindings& bindings,
                         std::shared_ptr<const void> plan, std::shared_ptr<Durations> stopwatch) const {
  const auto is_shared = [](const Storage* array) { return array->shared.load(std::memory_order_relaxed); };
  Request made{
      .name = name,
      .barrier = barrier,
      .accesses = {accesses.begin(), accesses.end()},
      .streams = {streams.begin(), streams.end()},
      .current_streams = std::ranges::any_of(arrays, is_shared) ? CurrentStreams::shared : current_streams,
      .witnesses = witnesses};
  GraphRun* run = made.keep(GraphRun{graph, std::move(plan), std::move(stopwatch)});
  made.operation = Rerun{run};
  for (const std::uint32_t node : changing) {
    const std::uint32_t number = graph->program()[node].origin;
    const Request now = recording.request(number, bindings);
    for (const Access& access : now.accesses) {
      if (recording.tasks[number].param_of(access) >= 0) made.accesses.push_back(access);
    }
    for (const Stream stream : now.streams) made.add_stream(stream);
    made.current_streams = std::max(made.current_streams, now.current_streams);
    if (is<Launch>(now.operation))
      run->patches.push_back({node, {now.arguments.begin(), now.arguments.end()}});
  }
  return made;
}

}  // namespace abreast::detail
