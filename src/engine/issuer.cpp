#include "engine/issuer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "engine/engine.hpp"
#include "passes/passes.hpp"
#include "program/printing.hpp"

namespace abreast::detail {

Issuer::Issuer(Engine& engine)
    : pools(engine.info.hardware_queues),
      engine_(engine),
      graph_(engine.graph),
      progress_(engine.progress),
      lanes_(engine.progress.lanes),
      recurring_(engine.device, lanes_) {}

void Issuer::advance() {
  do {
    // Released tasks go first: one in the window may have been added behind one of them.
    while (!graph_.released.empty()) issue(graph_.released);
    if (std::exchange(graph_.window_is_needed, false) && !graph_.window.empty()) issue(graph_.window);
    if (stalled_steps_ != 0) resume_stalled();
  } while (!graph_.released.empty());
  for (const Mark mark : graph_.watched) progress_.watch(mark);
  graph_.watched.clear();
}

void Issuer::issue(std::vector<TaskRecord*>& tasks) {
  wave_.clear();
  wave_.swap(tasks);
  followed_.clear();
  // A task may have been held behind one that has stalled since.
  wave_has_blocked_ = stalled_steps_ != 0;
  pools.note(wave_);
  const bool prints = engine_.settings.print_schedules;
  if (wave_.size() == 1) {
    wave_.front()->duration_us = expected_us(wave_.front()->operation, engine_.info.sms);
    if (prints) fmt::print(stderr, "abreast: 1 tasks in 1 steps\n");
    members_.assign(1, wave_.front());
    return issue_step(Verdict::alone);
  }

  if (wave_.back()->priority != Priority::urgent) progress_.poll_all();
  CostModel model{engine_.info.sms, engine_.settings.batching, pools.reserved()};
  model.fusing = engine_.settings.fusing;
  build_program();
  if (&tasks == &graph_.window && issue_as_graph(model)) return;

  model.launch_us = costs::lane_launch_us;
  model.lanes = pools.pool_for(Priority::ordinary, false).limit;
  if (program_.steps.groups.empty()) program_ = batch(std::move(program_), model);
  if (prints) fmt::print(stderr, "abreast: {}\n", describe_size(wave_.size(), program_.steps.groups.size()));
  for (const Group& group : program_.steps.groups) {
    members_.clear();
    for (const std::uint32_t node : group.members.of(program_.steps.order)) members_.push_back(wave_[node]);
    issue_step(group.verdict);
  }
}

void Issuer::build_program() {
  program_.steps.clear();
  const auto is_there = [&](const TaskRecord& task, float delay_us, std::span<const Edge> edges) {
    const Node& node = program_[task.position];
    return node.operation == task.operation && node.priority == task.priority &&
           node.duration_us == task.duration_us && node.delay_us == delay_us &&
           std::ranges::equal(program_.follows(node), edges);
  };
  // A loop submits the same wave again and again, and comparing costs a third as much as building and
  // matching.
  if (program_.size() == wave_.size() && for_each_task(is_there)) return;

  recurring_.note_new_window();
  program_.clear();
  for_each_task([&](const TaskRecord& task, float delay_us, std::span<const Edge> edges) {
    program_.add({.operation = task.operation,
                  .priority = task.priority,
                  .duration_us = task.duration_us,
                  .delay_us = delay_us});
    for (const Edge edge : edges) program_.follow(edge);
    return true;
  });
}

// Stops when `visit` returns false. Else it leaves in `needs_` what the wave follows outside itself.
template <class Visit>
bool Issuer::for_each_task(const Visit& visit) {
  needs_.clear();
  is_plain_ = true;
  bool any_could_start = false;
  std::uint32_t position = 0;
  for (TaskRecord* task : wave_) {
    task->position = position++;
    task->duration_us = expected_us(task->operation, engine_.info.sms);
    is_plain_ = is_plain_ && !task->skipped && task->thread == wave_.front()->thread;
    edges_.clear();
    float delay_us = 0;
    bool could_start = true;
    for (const Dependency& dependency : task->dependencies) {
      const TaskRecord* earlier = graph_.tasks.find(dependency.task);
      if (earlier == nullptr) continue;
      could_start = false;
      if (earlier->stage == Stage::held) {
        edges_.push_back({earlier->position, dependency.via});
        continue;
      }
      delay_us = std::max(delay_us, earlier->duration_us);
      if (earlier->stage == Stage::issued) needs_.add(earlier->at, dependency.via);
    }
    any_could_start = any_could_start || could_start;
    if (!visit(*task, delay_us, edges_)) return false;
  }
  waits_unevenly_ = any_could_start && !needs_.all().empty();
  return true;
}

bool Issuer::issue_as_graph(const CostModel& model) {
  if (!is_plain_ || progress_.fault() || graph_.failures.any() || stalled_steps_ != 0) return false;
  RecurringWindows::Entry* entry = recurring_.find(program_, needs_, model);
  if (entry == nullptr || waits_unevenly_) return false;

  const Lane lane = progress_.open(lanes_.choose(needs_, 0, pools.pool_for(Priority::ordinary, false)).lane);
  if (lanes_.backlog(lane) >= costs::most_backlog) return false;
  Step& step = place(wave_, lane);
  step.timed = entry->watches_batches && entry->durations.sample_due(program_.size());
  if (step.timed) progress_.expect_sample(step.at, entry->durations);
  send(step, wave_, entry->graph.get());
  if (engine_.settings.print_schedules) {
    fmt::print(stderr, "abreast: {}\n  lane {} step {}: all of them, as a graph\n",
               describe_size(wave_.size(), entry->graph->steps_in_use()), lane, step.at.count);
  }
  entry->last_replay = step.at;
  progress_.add(wave_, step.at);
  return true;
}

void Issuer::issue_step(Verdict verdict) {
  if (graph_.failures.any()) {
    for (TaskRecord* task : members_) graph_.inherit_failure(*task);
  }
  if (wave_has_blocked_)
    std::erase_if(members_, [&](TaskRecord* task) { return graph_.block_if_needed(*task); });
  const Members members = members_;
  if (members.empty()) return;

  const Lane lane = choose_lane(members);
  if (lanes_.backlog(lane) >= costs::most_backlog) {
    for (TaskRecord* task : members) task->stage = Stage::blocked;
    stalled_.resize(lanes_.size());
    stalled_[lane].emplace_back(members.begin(), members.end());
    progress_.watch({lane, lanes_.reached(lane) + 1});
    ++stalled_steps_;
    wave_has_blocked_ = true;
    return;
  }

  Step& step = place(members, lane);
  step.work = work_for(members);
  const TaskRecord& first = *members.front();
  const auto* launch = first.skipped ? nullptr : std::get_if<Launch>(&first.operation);
  const auto* rerun = first.skipped ? nullptr : std::get_if<Rerun>(&first.operation);
  // Timing adds to an urgent task's latency, and a few reserved SMs would misstate the kernel's duration.
  if (launch != nullptr && first.priority != Priority::urgent) time(step, *launch, members);
  if (rerun != nullptr && rerun->run->stopwatch) {
    step.timed = true;
    progress_.expect_sample(step.at, *rerun->run->stopwatch);
  }
  send(step, members, rerun != nullptr ? &rerun->run->patched() : nullptr);
  if (engine_.settings.print_schedules) print(step, first, verdict);
  progress_.add(members, step.at);
}

// Lanes are polled only when what is known of them leads to a poor choice.
Lane Issuer::choose_lane(Members members) {
  needs_.clear();
  for (const TaskRecord* task : members) {
    for (const Dependency& dependency : task->dependencies) {
      const TaskRecord* earlier = graph_.tasks.find(dependency.task);
      if (earlier != nullptr && earlier->stage == Stage::issued) needs_.add(earlier->at, dependency.via);
    }
  }
  const float duration_us = members.front()->duration_us;
  const Lanes::Pool pool = pools.pool_for(*members.front());
  Lanes::Choice choice = lanes_.choose(needs_, duration_us, pool);
  if (choice.shared && pool.kind.priority != Priority::ordinary) {
    for (Lane lane = 0; lane < lanes_.size(); ++lane) {
      if (lanes_.kind(lane) == pool.kind) progress_.poll(lane);
    }
    choice = lanes_.choose(needs_, duration_us, pool);
  } else if (choice.shared && steps_until_poll_-- == 0) {
    progress_.poll_all();
    choice = lanes_.choose(needs_, duration_us, pool);
    steps_until_poll_ = choice.shared ? pool.limit : 0;
  }
  progress_.open(choice.lane);
  if (lanes_.backlog(choice.lane) >= costs::most_backlog) progress_.poll(choice.lane);
  return choice.lane;
}

Step& Issuer::place(Members members, Lane lane) {
  after_streams_.clear();
  for (const TaskRecord* task : members) {
    for (const Stream stream : task->streams()) {
      if (std::ranges::find(followed_, std::pair(lane, stream)) != followed_.end()) continue;
      followed_.emplace_back(lane, stream);
      after_streams_.push_back(stream);
    }
  }
  step_.at = lanes_.place(lane, needs_, members.front()->duration_us, after_);
  engine_.counters.waits += after_.size();
  step_.work.emplace<Join>();
  step_.after = after_;
  step_.after_streams = after_streams_;
  step_.timed = step_.is_brief = false;
  return step_;
}

Work Issuer::work_for(Members members) {
  if (members.size() == 1) return members.front()->skipped ? Join{} : work_of(members.front()->operation);
  launches_.clear();
  for (const TaskRecord* task : members) {
    if (!task->skipped) launches_.push_back(std::get_if<Launch>(&task->operation));
  }
  return work_of(launches_);
}

void Issuer::time(Step& step, const Launch& first, Members members) {
  const DeviceInfo& info = engine_.info;
  const TaskRecord& task = *members.front();
  Durations& durations = first.durations(info.sms);
  step.is_brief = members.size() == 1 && !task.may_wait_for_host && task.duration_us != unmeasured &&
                  task.duration_us <= costs::short_us &&
                  (first.is_narrow(info.sms) || first.grid.count() <= durations.blocks_when_timed);
  step.timed = durations.sample_due(static_cast<std::uint32_t>(members.size()));
  if (!step.timed) return;
  durations.blocks_when_timed = first.grid.count();

  // A batch may fill the device several times over.
  const Launch* only = nullptr;
  const auto launches = launches_of(step.work, only);
  float threads = 0;
  for (const Launch* launch : launches)
    threads += static_cast<float>(launch->grid.count() * launch->block.count());
  const float waves = threads / static_cast<float>(info.sms * info.max_threads_per_sm);
  progress_.expect_sample(step.at, durations, std::clamp(waves, 1.0F, static_cast<float>(launches.size())));
}

void Issuer::send(Step& step, Members members, StoredGraph* graph) {
  if (progress_.fault()) return;
  try {
    const Observer::Moment began = engine_.moment();
    const auto [chosen, stopwatch] =
        graph != nullptr ? graph->choose(engine_.device, !step.timed) : StoredGraph::Choice();
    if (chosen != nullptr) step.work = chosen->replay(engine_.counters);
    step.timed = step.timed || stopwatch != nullptr;
    engine_.device.issue(step);
    if (stopwatch != nullptr) progress_.expect_sample(step.at, *stopwatch);
    count_launches(step.work, engine_.counters);
    if (engine_.observer != nullptr)
      engine_.observer->issued(began, step, members, chosen != nullptr ? &chosen->program() : nullptr);
    return;
  } catch (const DeviceFault& error) {
    return progress_.abandon(error);
  } catch (const std::exception&) {
    graph_.fail(members, std::current_exception());
  }

  // Later steps count on this one's mark and its waits. The stream may be what was wrong.
  followed_.clear();
  step = {.work = Join{}, .at = step.at, .after = step.after};
  progress_.guarded([&] { engine_.device.issue(step); });
}

void Issuer::print(const Step& step, const TaskRecord& first, Verdict verdict) const {
  std::vector<Via> reasons;
  needs_.explain(step.after, reasons);
  const Node node{.operation = first.operation, .priority = first.priority, .duration_us = first.duration_us};
  std::fputs(describe(step, node, first.name(), verdict, reasons).c_str(), stderr);
}

Issuer::Loan Issuer::lend(TaskRecord& task, Lock& lock) {
  members_.assign(1, &task);
  pools.note(members_);
  Loan loan{.lane = choose_lane(members_)};
  followed_.clear();
  Step& step = place(members_, loan.lane);
  send(step, members_);
  lanes_.set_lent(loan.lane, true);
  progress_.guarded([&, at = step.at] { loan.stream = engine_.device.lend(at, lock); });
  return loan;
}

void Issuer::take_back(TaskRecord& task, Lane lane) {
  lanes_.set_lent(lane, false);
  const Step step{.work = Join{}, .at = lanes_.place(lane, {}, 0, after_)};
  progress_.guarded([&] { engine_.device.issue(step); });
  if (engine_.settings.print_schedules)
    fmt::print(stderr, "abreast: lane {} step {}: {}, a stream callback\n", lane, step.at.count, task.name());
  members_.assign(1, &task);
  progress_.add(members_, step.at);
}

std::optional<Mark> Issuer::next_room() const {
  for (Lane lane = 0; lane < stalled_.size(); ++lane) {
    if (!stalled_[lane].empty() && lanes_.backlog(lane) != 0) return Mark{lane, lanes_.reached(lane) + 1};
  }
  return std::nullopt;
}

void Issuer::release(Members stalled) {
  for (TaskRecord* task : stalled) {
    task->stage = Stage::held;
    graph_.released.push_back(task);
  }
  --stalled_steps_;
}

void Issuer::release_lent() {
  for (Lane lane = 0; lane < stalled_.size(); ++lane) {
    if (lanes_.kind(lane).priority != Priority::ordinary) continue;
    std::erase_if(stalled_[lane], [&](Members step) {
      const bool is_needed = std::ranges::any_of(step, &TaskRecord::expedited);
      if (is_needed) release(step);
      return is_needed;
    });
  }
}

void Issuer::resume_stalled() {
  for (Lane lane = 0; lane < stalled_.size(); ++lane) {
    Stalled& stalled = stalled_[lane];
    for (auto backlog = lanes_.backlog(lane); backlog < costs::most_backlog && !stalled.empty(); ++backlog) {
      release(stalled.front());
      stalled.pop_front();
    }
    if (!stalled.empty())
      progress_.watch({lane, lanes_.reached(lane) + std::min<std::uint64_t>(lanes_.backlog(lane), 1)});
  }
}

}  // namespace abreast::detail
