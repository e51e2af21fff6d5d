#include "runtime/issuer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace abreast::detail {
namespace {

// The host's time for one launch and its event.
constexpr float launch_us = 4;

}  // namespace

Issuer::Issuer(Device& device, TaskGraph& graph, const Settings& settings)
    : pools(device.info().hardware_queues),
      device_(device),
      graph_(graph),
      settings_(settings),
      scheduler_(graph.tasks, device.info()),
      window_graphs_(device, graph.tasks, scheduler_) {}

void Issuer::advance() {
  do {
    // Released tasks go first: one in the window may have been added behind one of them.
    while (!graph_.released.empty()) issue(graph_.released);
    if (std::exchange(graph_.window_is_needed, false) && !graph_.window.empty()) issue(graph_.window);
    if (stalled_groups_ != 0) resume_stalled();
  } while (!graph_.released.empty());
  for (const Mark mark : graph_.watched) watch(mark);
  graph_.watched.clear();
}

void Issuer::issue(std::vector<TaskRecord*>& tasks) {
  const bool is_window = &tasks == &graph_.window;
  wave_.clear();
  wave_.swap(tasks);
  followed_.clear();
  if (wave_.size() > 1 && wave_.back()->priority != Priority::urgent) poll_all();

  // A task may have been held behind one that has stalled since.
  wave_has_blocked_ = stalled_groups_ != 0;
  pools.note(wave_);
  const BatchPolicy on_lanes{settings_.batching, launch_us, pools.pool_for(Priority::ordinary, false).limit};
  auto groups = scheduler_.group(wave_, on_lanes);
  if (is_window && wave_.size() > 1) {
    // A graph's launches are cheap, so there long kernels need not wait for each other in a batch.
    const bool regroups = batches_long_kernels(groups);
    if (regroups) groups = scheduler_.group(wave_, Scheduler::in_a_graph(settings_.batching));
    if (issue_as_graph(groups)) return;
    if (regroups) groups = scheduler_.group(wave_, on_lanes);
  }
  if (settings_.print_schedules)
    fmt::print(stderr, "abreast: {} tasks in {} steps\n", wave_.size(), groups.size());
  for (const Group& group : groups) issue_group(scheduler_.members(group), group.verdict);
}

bool Issuer::batches_long_kernels(std::span<const Group> groups) const {
  return std::ranges::any_of(groups, [&](const Group& group) {
    return group.size > 1 && scheduler_.members(group).front()->duration_us > Batcher::short_us;
  });
}

bool Issuer::issue_as_graph(std::span<const Group> groups) {
  if (fault || graph_.failures.any() || stalled_groups_ != 0) return false;
  WindowGraphs::Entry* entry = window_graphs_.find(wave_, groups, pools.reserved().rest);
  if (entry == nullptr) return false;

  const Needs& needs = scheduler_.needs(wave_);
  const Lane lane = open(lanes_.choose(needs, 0, pools.pool_for(Priority::ordinary, false)).lane);
  if (lanes_.backlog(lane) >= max_backlog) return false;
  Step step = place(wave_, lane, needs);
  step.timed =
      entry->watches_batches && entry->durations.sample_due(static_cast<std::uint32_t>(wave_.size()));
  if (step.timed) states_[lane].timings.push_back({step.at.count, &entry->durations});
  send(step, wave_, entry->graph.get(), groups);
  if (settings_.print_schedules) {
    fmt::print(stderr, "abreast: {} tasks in {} steps\n  lane {} step {}: all of them, as a graph\n",
               wave_.size(), groups.size(), lane, step.at.count);
  }

  entry->last_replay = wave_.front()->id;
  enqueue(wave_, step.at);
  return true;
}

void Issuer::issue_group(Members members, Verdict verdict) {
  if (graph_.failures.any()) {
    for (TaskRecord* task : members) graph_.inherit_failure(*task);
  }
  if (wave_has_blocked_) members = without_blocked(members);
  if (members.empty()) return;

  const Needs* needs = nullptr;
  const Lane lane = choose_lane(members, needs);
  if (lanes_.backlog(lane) >= max_backlog) {
    for (TaskRecord* task : members) task->stage = Stage::blocked;
    states_[lane].stalled.emplace_back(members.begin(), members.end());
    watch({lane, lanes_.reached(lane) + 1});
    ++stalled_groups_;
    wave_has_blocked_ = true;
    return;
  }

  Step step = place(members, lane, *needs);
  const TaskRecord& first = *members.front();
  step.work = scheduler_.work(members);
  // Timing adds to an urgent task's latency, and a few reserved SMs would misstate the kernel's duration.
  if (first.kernel != nullptr && !first.skipped && first.priority != Priority::urgent) time(step, members);
  if (first.extras && first.extras->stopwatch && !first.skipped) {
    step.timed = true;
    states_[lane].timings.push_back({step.at.count, first.extras->stopwatch.get()});
  }
  send(step, members, first.extras && !first.skipped ? first.extras->graph : nullptr);
  if (settings_.print_schedules) std::fputs(scheduler_.describe(step, members, verdict).c_str(), stderr);
  enqueue(members, step.at);
}

Members Issuer::without_blocked(Members members) {
  unblocked_.clear();
  for (TaskRecord* task : members) {
    if (!graph_.block_if_needed(*task)) unblocked_.push_back(task);
  }
  return unblocked_;
}

// Tells the device of a lane that has just been chosen for the first time.
Lane Issuer::open(Lane lane) {
  if (lane < states_.size()) return lane;
  states_.emplace_back();
  device_.open(lane, lanes_.kind(lane));
  return lane;
}

// Lanes are polled only when what is known of them leads to a poor choice.
Lane Issuer::choose_lane(Members members, const Needs*& needs) {
  const float duration_us = members.front()->duration_us;
  needs = &scheduler_.needs(members);
  const Lanes::Pool pool = pools.pool_for(*members.front());
  Lanes::Choice choice = lanes_.choose(*needs, duration_us, pool);
  if (choice.shared && pool.kind.priority != Priority::ordinary) {
    for (Lane lane = 0; lane < lanes_.size(); ++lane) {
      if (lanes_.kind(lane) == pool.kind) poll(lane);
    }
    choice = lanes_.choose(*needs, duration_us, pool);
  } else if (choice.shared && steps_until_poll_-- == 0) {
    poll_all();
    choice = lanes_.choose(*needs, duration_us, pool);
    steps_until_poll_ = choice.shared ? pool.limit : 0;
  }
  open(choice.lane);
  if (lanes_.backlog(choice.lane) >= max_backlog) poll(choice.lane);
  return choice.lane;
}

Step Issuer::place(Members members, Lane lane, const Needs& needs) {
  after_streams_.clear();
  for (const TaskRecord* task : members) {
    for (const Stream stream : task->streams()) {
      if (std::ranges::find(followed_, std::pair(lane, stream)) != followed_.end()) continue;
      followed_.emplace_back(lane, stream);
      after_streams_.push_back(stream);
    }
  }
  const Mark at = lanes_.place(lane, needs, members.front()->duration_us, after_);
  counters.waits += after_.size();
  return {.work = Join{}, .at = at, .after = after_, .after_streams = after_streams_};
}

void Issuer::time(Step& step, Members members) {
  Durations& durations = scheduler_.durations(*members.front());
  step.timed = durations.sample_due(static_cast<std::uint32_t>(members.size()));
  if (!step.timed) return;

  float waves = 1;
  if (const auto* batch = std::get_if<Batch>(&step.work)) {
    float threads = 0;
    for (const Launch* launch : batch->members)
      threads += static_cast<float>(launch->grid.count() * launch->block.count());
    const DeviceInfo& info = device_.info();
    waves = std::clamp(threads / static_cast<float>(info.sms * info.max_threads_per_sm), 1.0F,
                       static_cast<float>(batch->members.size()));
  }
  states_[step.at.lane].timings.push_back({step.at.count, &durations, waves});
}

void Issuer::send(Step& step, Members members, StoredGraph* graph, std::span<const Group> groups) {
  if (fault) return;
  try {
    const Observer::Moment began = moment();
    if (graph != nullptr) {
      if (members.front()->extras) graph->apply(members.front()->extras->patches);
      step.work = graph->replay(counters);
    }
    device_.issue(step);
    count_launches(step.work, counters);
    if (observer == nullptr) return;
    std::vector<Members> by_step(groups.size());
    std::ranges::transform(groups, by_step.begin(),
                           [&](const Group& group) { return scheduler_.members(group); });
    return observer->issued(began, step, members, graph, by_step);
  } catch (const DeviceFault& error) {
    return abandon(error);
  } catch (const std::exception&) {
    graph_.fail(members, std::current_exception());
  }

  // Later steps count on this one's mark and its waits. The stream may be what was wrong.
  followed_.clear();
  step = {.work = Join{}, .at = step.at, .after = step.after};
  guarded([&] { device_.issue(step); });
}

void Issuer::enqueue(Members members, Mark at) {
  LaneState& state = states_[at.lane];
  for (TaskRecord* task : members) {
    (state.oldest == nullptr ? state.oldest : state.newest->next_on_lane) = task;
    state.newest = task;
    task->next_on_lane = nullptr;
    graph_.issued(*task, at);
  }
  if (fault) reach(at);
}

Issuer::Loan Issuer::lend(TaskRecord& task, Device::Lock& lock) {
  TaskRecord* const only = &task;
  const Members members(&only, 1);
  const Needs* needs = nullptr;
  pools.note(members);
  Loan loan{.lane = choose_lane(members, needs)};
  followed_.clear();
  Step step = place(members, loan.lane, *needs);
  send(step, members, nullptr);
  lanes_.set_lent(loan.lane, true);
  guarded([&] { loan.stream = device_.lend(step.at, lock); });
  return loan;
}

void Issuer::take_back(TaskRecord& task, Lane lane) {
  TaskRecord* const only = &task;
  const Members members(&only, 1);
  lanes_.set_lent(lane, false);
  const Step step{.work = Join{}, .at = lanes_.place(lane, {}, 0, after_)};
  guarded([&] { device_.issue(step); });
  if (settings_.print_schedules) {
    fmt::print(stderr, "abreast: lane {} step {}: {}, a stream callback\n", lane, step.at.count, task.name());
  }
  enqueue(members, step.at);
}

}  // namespace abreast::detail
