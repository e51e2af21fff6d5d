#include "runtime/plan_state.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "runtime/arguments.hpp"
#include "runtime/core.hpp"
#include "runtime/joining.hpp"
#include "runtime/serial.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail {
namespace {

// Addresses that no memory has. Writing one keeps the runs of a graph, or of a host task, in turn.
std::atomic<std::uintptr_t> next_token = all_memory.end;

Access token(std::uintptr_t address) { return {.range = {address, address + 1}, .writes = true}; }

Range memory_of(Core& core, const Operand& value) {
  if (value.kind == Operand::Kind::array) return access_to(view_of(value), false).range;
  const void* address = address_in(core, value);
  return address != nullptr ? core.device().allocation_at(address).value_or(Allocation{}).range : Range{};
}

}  // namespace

PlanState::PlanState(Recording recording, bool tunes)
    : recording_(std::move(recording)),
      tunes_(tunes),
      first_token_(next_token.fetch_add(recording_.tasks.size())) {
  const Bindings bindings(recording_.params);
  find_fixed_memory(bindings);
  if (core().settings().serial) return;
  const auto layout = layout_for(bindings, {{core().settings().batching}, core().conditions().reserved});
  if (!needs_timing(*layout)) build_graphs(*layout);
}

bool PlanState::needs_timing(const PlanLayout& layout) const {
  return layout.guessed || (tunes_ && layout.has_untimed);
}

TaskId PlanState::run(const Scope& scope) {
  if (scope.recording != nullptr) {
    scope.recording->append(recording_, scope.urgent);
    return 0;
  }
  for (const FrozenParam& frozen : recording_.frozen) frozen.check();
  const Core::Conditions now = core().conditions();
  const auto bindings = std::make_shared<const Bindings>(recording_.params);
  if (const auto capture = find_capture(core(), scope, streams_)) {
    std::vector<Request> requests;
    for (const RecordedTask& task : recording_.tasks) {
      Request& request = requests.emplace_back(task.request(*bindings));
      if (request.runner != Runner::device) request.more().bindings = bindings;
    }
    if (!recording_.params.empty()) {
      scope.warn(
          "This plan joins another library's graph with its Params' present values, and that graph's replays "
          "will not see later ones. Keep what changes in an array on the device, and change it in place.");
    }
    join(core(), scope, *capture, requests);
    return 0;
  }
  // A graph is skipped as a whole, so while an error is pending the tasks go singly.
  if (now.has_failures || core().settings().serial) return run_task_by_task(scope, bindings);

  // Without its last trial's time, a loop of runs would be queued before tuning had begun.
  use_timings(tunes_ && scope.running == nullptr && !scope.urgent ? &scope : nullptr);
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) {
    scope.will_block();  // another thread may be splitting the SMs
    lock.lock();
  }
  const LayoutChoice usual{{core().settings().batching}, now.reserved, scope.urgent};
  // A graph cannot be timed kernel by kernel, so a plan that had to guess runs once on lanes.
  if (timing_ == Timing::not_started && tunings_.empty() && needs_timing(*layout_for(*bindings, usual))) {
    failures_before_timing_ = now.failures_so_far;
    return run_to_time(scope, bindings, lock);
  }

  PlanTuning* const tuning = tuning_for(*bindings, usual);
  if (tuning == nullptr) return run_layout(scope, layout_for(*bindings, usual), bindings, nullptr, lock);
  if (!tuning->settled()) scope.will_block();
  const PlanTuning::Pick pick = tuning->pick(laying_out(*bindings, usual));
  if (!pick.is_trial) return run_layout(scope, pick.layout, bindings, nullptr, lock);
  failures_before_timing_ = now.failures_so_far;
  try {
    const TaskId whole = run_layout(scope, pick.layout, bindings, tuning, lock);
    lock.lock();
    tuning->started(whole);
    return whole;
  } catch (...) {
    if (!lock) lock.lock();
    tuning->cancel_trial();
    throw;
  }
}

TaskId PlanState::run_to_time(const Scope& scope, const SharedBindings& bindings,
                              std::unique_lock<std::mutex>& lock) {
  timing_ = Timing::running;
  timing_run_ = 0;
  lock.unlock();
  try {
    const TaskId whole = run_task_by_task(scope, bindings);
    lock.lock();
    return timing_run_ = whole;
  } catch (...) {
    lock.lock();
    timing_ = Timing::not_started;
    throw;
  }
}

// Lets go of the lock.
TaskId PlanState::run_layout(const Scope& scope, const std::shared_ptr<PlanLayout>& layout,
                             const SharedBindings& bindings, PlanTuning* trial,
                             std::unique_lock<std::mutex>& lock) {
  build_graphs(*layout);
  std::vector<std::shared_ptr<Durations>> stopwatches;
  for (const Segment& segment : layout->segments) {
    if (trial != nullptr) stopwatches.push_back(segment.is_graph ? trial->add_stopwatch() : nullptr);
  }
  lock.unlock();

  boost::container::small_vector<Request, 1> requests;
  for (const Segment& segment : layout->segments) {
    Request& request = requests.emplace_back(segment.is_graph ? graph_request(layout, segment, bindings)
                                                              : task_request(segment.task, bindings));
    request.priority = segment.priority;
    if (trial != nullptr) request.more().stopwatch = stopwatches[requests.size() - 1];
    scope.read_current_streams(core(), request);
  }
  return core().submit_together(scope, {requests.data(), requests.size()}, false);
}

PlanTuning::LayOut PlanState::laying_out(const Bindings& bindings, const LayoutChoice& usual) {
  return [&](Schedule schedule) { return layout_for(bindings, {schedule, usual.reserved, usual.urgent}); };
}

// Null unless the plan tunes and knows its kernels' durations.
PlanTuning* PlanState::tuning_for(const Bindings& bindings, const LayoutChoice& usual) {
  if (!tunes_ || timing_ == Timing::running) return nullptr;
  const auto found = std::ranges::find(tunings_, usual, &PlanTuning::usual);
  return found != tunings_.end() ? &*found
                                 : &tunings_.emplace_back(core(), usual, laying_out(bindings, usual));
}

std::string PlanState::describe() {
  const LayoutChoice usual{{core().settings().batching}, core().conditions().reserved};
  use_timings(nullptr);
  const Bindings bindings(recording_.params);
  const std::lock_guard lock(mutex_);
  const auto layout = layout_for(bindings, usual);
  if (timing_ != Timing::used && tunings_.empty() && needs_timing(*layout)) {
    return layout->text + (tunes_
                               ? "Its first run will time the kernels, and the next will try schedules.\n"
                               : "Its first run will time the kernels, and the batches may then change.\n");
  }
  // What it did under other conditions says more than that it has not run under these.
  const bool ran_otherwise =
      !tunings_.empty() && std::ranges::count(tunings_, usual, &PlanTuning::usual) == 0;
  const PlanTuning* tuning = ran_otherwise ? &tunings_.back() : tuning_for(bindings, usual);
  if (tuning == nullptr) return layout->text;
  return laying_out(bindings, tuning->usual())(tuning->best())->text + tuning->describe();
}

void PlanState::use_timings(const Scope* waiter) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  const auto has_ended = [&](const auto& current_run) {
    const TaskId run = current_run();
    if (run == 0) return false;
    lock.unlock();
    if (waiter != nullptr) core().wait_on_device(*waiter, run);
    const bool finished = core().has_finished(run);
    lock.lock();
    return finished && run == current_run();
  };
  // A failure may have skipped the work that was to be timed, and then the next run does it again.
  const auto may_be_skipped = [&] { return core().conditions().failures_so_far != failures_before_timing_; };
  if (has_ended([&] { return timing_ == Timing::running ? timing_run_ : 0; })) {
    timing_ = may_be_skipped() ? Timing::not_started : Timing::used;
    variants_.clear();
  }
  for (PlanTuning& tuning : tunings_) {
    if (!has_ended([&] { return tuning.trial_run(); })) continue;
    may_be_skipped() ? tuning.cancel_trial() : tuning.finish_trial();
  }
}

void PlanState::find_fixed_memory(const Bindings& bindings) {
  copied_.resize(bindings.params.size());
  std::vector<Range> ranges;
  for (const RecordedTask& task : recording_.tasks) {
    const Request request = task.request(bindings);
    const auto is_param = [&](const Access& access) { return task.is_param(access); };
    const bool is_fixed = std::ranges::none_of(request.accesses, is_param);
    for (const Stream stream : request.streams) {
      if (is_fixed && std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
    }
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
  // For each parameter: its kind, what it is placed against, offset, size, and whether it may hide pointers.
  constexpr std::size_t fields = 5;
  enum Kind : std::uint64_t { no_memory, apart, against_param, in_place };
  Overlaps overlaps(fields * bindings.values.size(), no_memory);
  const auto set = [&](std::size_t param, Kind kind, std::uint64_t anchor, std::uint64_t offset,
                       Range range) {
    std::ranges::copy(std::array<std::uint64_t, fields - 1>{kind, anchor, offset, range.end - range.begin},
                      &overlaps[fields * param]);
  };

  std::vector<std::pair<Range, std::size_t>> arrays;
  for (std::size_t param = 0; param < bindings.values.size(); ++param) {
    const Operand value = bindings.values[param].get();
    if (const Range range = memory_of(core(), value); !range.empty()) arrays.emplace_back(range, param);
    const Scalar scalar = value.element.scalar;
    overlaps[fields * param + fields - 1] =
        scalar == Scalar::pointer || (scalar == Scalar::other && value.kind == Operand::Kind::value) ? 1 : 0;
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
        const Operand value = bindings.values[param].get();
        set(param, in_place, value.kind == Operand::Kind::array ? view_of(value).storage->serial : 0,
            range.begin, range);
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

std::shared_ptr<PlanLayout> PlanState::layout_for(const Bindings& bindings, const LayoutChoice& choice) {
  Overlaps overlaps = overlaps_of(bindings);
  const auto found = std::ranges::find_if(
      variants_, [&](const Variant& each) { return each.choice == choice && each.overlaps == overlaps; });
  if (found != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, found);
  } else {
    variants_.push_front(
        {std::move(overlaps), choice,
         std::make_shared<PlanLayout>(lay_out_plan(core(), recording_.tasks, bindings, choice))});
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
    segment.graph->tasks = std::move(segment.tasks);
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
  if (!core().settings().serial) return core().submit_together(scope, requests, true);
  scope.put_off_signals();
  return run_each_alone(core(), scope, requests);
}

}  // namespace abreast::detail
