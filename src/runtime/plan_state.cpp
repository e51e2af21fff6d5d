#include "runtime/plan_state.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "runtime/core.hpp"
#include "runtime/serial.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail {
namespace {

// Addresses that no memory has. Writing one keeps the runs of a graph, or of a host task, in turn.
std::atomic<std::uintptr_t> next_token = all_memory.end;

Access token(std::uintptr_t address) { return {.range = {address, address + 1}, .writes = true}; }

}  // namespace

PlanState::PlanState(Recording recording)
    : recording_(std::move(recording)), first_token_(next_token.fetch_add(recording_.tasks.size())) {
  const Bindings bindings(recording_.params);
  find_fixed_memory(bindings);
  if (core().settings().serial) return;
  const auto layout = layout_for(bindings);
  if (!layout->guessed) build_graphs(*layout);
}

TaskId PlanState::run(const Scope& scope) {
  if (scope.recording != nullptr) {
    scope.recording->append(recording_);
    return 0;
  }
  // A graph is skipped as a whole, so while an error is pending the tasks go singly.
  const bool singly = core().has_failures() || core().settings().serial;
  const auto bindings = std::make_shared<const Bindings>(recording_.params);
  if (singly) return run_task_by_task(scope, bindings);

  use_timings();
  std::unique_lock lock(mutex_);
  const auto layout = layout_for(*bindings);
  // A graph cannot be timed kernel by kernel, so a plan that had to guess runs once on lanes.
  if (layout->guessed && timing_ == Timing::not_started) {
    timing_ = Timing::running;
    lock.unlock();
    const TaskId whole = run_task_by_task(scope, bindings);
    lock.lock();
    return timing_run_ = whole;
  }
  build_graphs(*layout);
  lock.unlock();

  boost::container::small_vector<Request, 1> requests;
  for (const Segment& segment : layout->segments) {
    requests.push_back(segment.is_graph ? graph_request(layout, segment, bindings)
                                        : task_request(segment.task, bindings));
    scope.read_current_streams(core(), requests.back());
  }
  return core().submit_together(scope, {requests.data(), requests.size()}, false);
}

std::string PlanState::describe() {
  if (core().forked()) throw_forked();
  use_timings();
  const Bindings bindings(recording_.params);
  const std::lock_guard lock(mutex_);
  const auto layout = layout_for(bindings);
  const bool provisional = layout->guessed && timing_ != Timing::used;
  return layout->text +
         (provisional ? "Its first run will time the kernels, and the batches may then change.\n" : "");
}

void PlanState::use_timings() {
  std::unique_lock lock(mutex_);
  const TaskId timing_run = timing_run_;
  if (timing_ != Timing::running || timing_run == 0) return;
  lock.unlock();
  if (!core().has_finished(timing_run)) return;
  lock.lock();
  timing_ = Timing::used;
  variants_.clear();
}

void PlanState::find_fixed_memory(const Bindings& bindings) {
  copied_.resize(bindings.params.size());
  std::vector<Range> ranges;
  for (const RecordedTask& task : recording_.tasks) {
    const Request request = task.request(bindings);
    for (const Access& access : request.accesses) {
      if (!task.is_param(access)) {
        ranges.push_back(access.range);
      } else if (access.via.kind == Via::Kind::source || access.via.kind == Via::Kind::destination) {
        copied_[static_cast<std::size_t>(task.params[static_cast<std::size_t>(access.operand)])] = true;
      }
    }
  }
  std::ranges::sort(ranges);
  for (const Range range : ranges) {
    if (!fixed_.empty() && range.begin <= fixed_.back().end) {
      fixed_.back().end = std::max(fixed_.back().end, range.end);
    } else {
      fixed_.push_back(range);
    }
  }
}

// Two sets of values with equal Overlaps give the tasks the same dependencies.
PlanState::Overlaps PlanState::overlaps_of(const Bindings& bindings) const {
  constexpr std::size_t fields = 4;  // for each parameter: its kind, what it is placed against, offset, size
  enum Kind : std::uint64_t { no_memory, apart, against_param, in_place };
  Overlaps overlaps(fields * bindings.values.size(), no_memory);
  const auto set = [&](std::size_t param, Kind kind, std::uint64_t anchor, std::uint64_t offset,
                       Range range) {
    std::ranges::copy(std::array<std::uint64_t, fields>{kind, anchor, offset, range.end - range.begin},
                      &overlaps[fields * param]);
  };

  std::vector<std::pair<Range, std::size_t>> arrays;
  for (std::size_t param = 0; param < bindings.values.size(); ++param) {
    const Operand value = bindings.values[param].get();
    if (value.kind == Operand::Kind::array && view_of(value).size != 0) {
      arrays.emplace_back(access_to(view_of(value), false).range, param);
    }
  }
  std::ranges::sort(arrays);

  for (auto first = arrays.begin(); first != arrays.end();) {
    Range cluster = first->first;
    auto last = first;
    bool pinned_down = false;
    for (; last != arrays.end() && last->first.begin < cluster.end; ++last) {
      cluster.end = std::max(cluster.end, last->first.end);
      pinned_down = pinned_down || copied_[last->second];
    }
    const auto next_fixed = std::ranges::upper_bound(fixed_, cluster.begin, {}, &Range::end);
    pinned_down = pinned_down || (next_fixed != fixed_.end() && next_fixed->begin < cluster.end);

    for (auto each = first; each != last; ++each) {
      const auto [range, param] = *each;
      if (pinned_down) {
        set(param, in_place, view_of(bindings.values[param].get()).storage->serial, range.begin, range);
      } else if (last - first > 1) {
        set(param, against_param, first->second, range.begin - cluster.begin, range);
      } else {
        set(param, apart, 0, 0, {});
      }
    }
    first = last;
  }
  return overlaps;
}

std::shared_ptr<PlanLayout> PlanState::layout_for(const Bindings& bindings) {
  Overlaps overlaps = overlaps_of(bindings);
  const auto found = std::ranges::find(variants_, overlaps, &Variant::overlaps);
  if (found != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, found);
  } else {
    variants_.push_front({std::move(overlaps),
                          std::make_shared<PlanLayout>(lay_out_plan(core(), recording_.tasks, bindings))});
    if (variants_.size() > max_variants) variants_.pop_back();
  }
  return variants_.front().layout;
}

void PlanState::build_graphs(PlanLayout& layout) const {
  for (Segment& segment : layout.segments) {
    if (!segment.is_graph || segment.graph) continue;
    try {
      segment.graph = std::make_unique<StoredGraph>(core().device(), segment.steps);
    } catch (const DeviceFault& fault) {
      core().throw_fault(fault);
    }
    segment.token = next_token++;
  }
}

Request PlanState::task_request(std::uint32_t task, const SharedBindings& bindings) const {
  Request request = recording_.tasks[task].request(*bindings);
  if (request.runner != Runner::device) {
    request.accesses.push_back(token(first_token_ + task));
    request.more().bindings = bindings;
  }
  return request;
}

Request PlanState::graph_request(const std::shared_ptr<PlanLayout>& layout, const Segment& segment,
                                 const SharedBindings& bindings) const {
  Request request{.work = Replay{}, .name = segment.name, .barrier = segment.barrier};
  request.accesses.assign(segment.accesses.begin(), segment.accesses.end());
  request.accesses.push_back(token(segment.token));
  request.streams.assign(segment.streams.begin(), segment.streams.end());
  const auto is_shared = [](const Storage* array) { return array->shared.load(std::memory_order_relaxed); };
  request.current_streams =
      std::ranges::any_of(segment.arrays, is_shared) ? CurrentStreams::shared : segment.current_streams;
  Extras& extras = request.more();
  extras.graph = segment.graph.get();
  // The recording too, since the graph points into the memory and the captures that it keeps.
  extras.owned = std::make_shared<std::pair<std::shared_ptr<const PlanState>, std::shared_ptr<PlanLayout>>>(
      shared_from_this(), layout);

  for (const Segment::Changing& changing : segment.changing) {
    const RecordedTask& task = recording_.tasks[changing.task];
    const Request now = task.request(*bindings);
    for (const Access& access : now.accesses) {
      if (task.is_param(access)) request.accesses.push_back(access);
    }
    for (const Stream stream : now.streams) request.add_stream(stream);
    request.current_streams = std::max(request.current_streams, now.current_streams);
    if (now.kernel == nullptr) continue;
    extras.patches.push_back({changing.step, changing.member, {now.arguments.begin(), now.arguments.end()}});
  }
  return request;
}

TaskId PlanState::run_task_by_task(const Scope& scope, const SharedBindings& bindings) const {
  std::vector<Request> requests;
  requests.reserve(recording_.tasks.size());
  for (std::uint32_t task = 0; task < recording_.tasks.size(); ++task) {
    requests.push_back(task_request(task, bindings));
    scope.read_current_streams(core(), requests.back());
  }
  return core().settings().serial ? run_each_alone(core(), scope, requests)
                                  : core().submit_together(scope, requests, true);
}

}  // namespace abreast::detail
