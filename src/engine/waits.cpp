#include "engine/waits.hpp"

#include <algorithm>

#include "engine/engine.hpp"

namespace abreast::detail {
namespace {

void heed_signals(Lock& lock) {
  lock.unlock();
  const bool interrupted = this_thread_scope().language->interrupted();
  lock.lock();
  if (interrupted) throw Interrupted();
}

}  // namespace

void Waits::wait(TaskId task, Errors errors) {
  this_thread_scope().check_may_wait("Waiting for a task");
  Lock lock = engine_.enter();
  await(task, Goal::finished, lock, Signals::heeded);
  if (errors == Errors::raised) raise(engine_.graph.failures.of_task(task), lock);
}

void Waits::wait(const Access& access, Errors errors) {
  this_thread_scope().check_may_wait("Using this array from the host");
  Lock lock = engine_.enter();
  std::vector<Dependency> needed;
  engine_.graph.hazards.conflicts(access, needed);
  for (const Dependency& each : needed) await(each.task, Goal::finished, lock, Signals::heeded);
  std::shared_ptr<Failure> failure;
  for (const Dependency& each : needed) {
    if (!failure) failure = engine_.graph.failures.of_task(each.task);
  }
  if (errors == Errors::raised) raise(failure, lock);
}

void Waits::wait_for_thread(Errors errors) {
  const Scope& scope = this_thread_scope();
  scope.check_may_wait("Waiting for all tasks");
  Lock lock = engine_.enter();
  // A host task adds what it submits to this list, so go on until the list stays empty.
  for (;;) {
    std::vector<TaskId>& tasks = engine_.submissions.of_thread(scope.thread);
    while (!tasks.empty() && !engine_.graph.tasks.contains(tasks.back())) tasks.pop_back();
    if (tasks.empty()) break;
    await(tasks.back(), Goal::finished, lock, Signals::heeded);  // the latest often covers the rest
  }
  if (errors == Errors::raised) raise(engine_.graph.failures.of_thread(scope.thread), lock);
}

void Waits::drain() {
  Lock lock = engine_.enter();
  await_all(lock, Signals::heeded);
  raise(nullptr, lock);
}

void Waits::wait_on_device(TaskId task) {
  Lock lock = engine_.enter();
  await_on_device(task, lock);
}

void Waits::wait_on_device() {
  Lock lock = engine_.enter();
  for (const TaskId id : engine_.graph.tasks.all()) await_on_device(id, lock);
}

bool Waits::done(TaskId id) {
  Lock lock = engine_.enter();
  if (const TaskRecord* task = engine_.graph.tasks.find(id)) {
    if (task->stage == Stage::held) engine_.graph.window_is_needed = true;
    if (task->stage == Stage::issued) engine_.progress.poll(task->at.lane);
    engine_.settle();
    const Scope& scope = this_thread_scope();
    if (scope.running == nullptr) engine_.workers.run_caller_task(scope.thread, lock);
  }
  const bool finished = !engine_.graph.tasks.contains(id);
  raise(nullptr, lock);
  return finished;
}

bool Waits::has_finished(TaskId task) {
  const Lock lock = engine_.enter();
  engine_.poll_all();
  return !engine_.graph.tasks.contains(task);
}

void Waits::raise_if_skipped(TaskId task) {
  Lock lock = engine_.enter();
  raise(engine_.graph.failures.of_task(task), lock);
}

void Waits::await(TaskId id, Goal goal, Lock& lock, Signals signals) {
  while (const TaskRecord* task = engine_.graph.tasks.find(id)) {
    if (goal == Goal::ready && task->stage == Stage::ready) return;
    if (goal == Goal::issued && task->stage == Stage::issued) return;
    if (task->stage == Stage::held) {
      engine_.start_window();
      continue;
    }
    const Scope& scope = this_thread_scope();
    if (engine_.workers.run_caller_task(scope.thread, lock)) continue;

    scope.will_block();
    const Deadline deadline = signals == Signals::heeded ? scope.ask_at() : Deadline::max();
    const bool on_device = task->stage == Stage::issued && !engine_.workers.will_need(scope.thread);
    const Observer::Moment began = engine_.moment();
    // Another thread may give this one's queue a task, which cannot wake it from a wait for the device.
    const Deadline next_look = on_device && engine_.workers.has_a_queue(scope.thread)
                                   ? std::min(deadline, Clock::now() + costs::between_looks_at_a_queue)
                                   : deadline;
    on_device ? engine_.progress.wait(task->at, lock, next_look) : sleep(*task, lock, deadline);
    const bool timed_out = deadline != Deadline::max() && Clock::now() >= deadline;
    if (engine_.observer != nullptr) engine_.observer->waited(began, timed_out);
    if (on_device) engine_.settle();
    if (timed_out && engine_.graph.tasks.contains(id)) heed_signals(lock);
  }
}

void Waits::await_on_device(TaskId id, Lock& lock) {
  const Scope& scope = this_thread_scope();
  while (const TaskRecord* task = engine_.graph.tasks.find(id)) {
    std::optional<Mark> next;
    bool held = false;
    const auto consider = [&](const TaskRecord* holder) {
      if (holder != nullptr && holder->stage == Stage::issued) next = holder->at;
      held = held || (holder != nullptr && holder->stage == Stage::held);
    };
    for (const Dependency& dependency : task->dependencies)
      consider(engine_.graph.tasks.find(dependency.task));
    consider(task);
    if (held) {
      engine_.graph.window_is_needed = true;
    } else {
      if (!next) next = engine_.issuer.next_room();
      if (!next) return;
      scope.will_block();
      engine_.progress.wait(*next, lock, scope.ask_at());
    }
    engine_.settle();
    if (Clock::now() >= scope.ask_at()) heed_signals(lock);
  }
}

void Waits::await_present(Lock& lock, Signals signals) {
  engine_.start_window();
  for (const TaskId id : engine_.graph.tasks.all()) {
    // Nothing watches for a release: it ends with the tasks that it follows.
    const TaskRecord* task = engine_.graph.tasks.find(id);
    if (task != nullptr && !is<Release>(task->operation)) await(id, Goal::finished, lock, signals);
  }
}

void Waits::await_all(Lock& lock, Signals signals) {
  while (engine_.graph.tasks.size() != 0) await_present(lock, signals);
}

// What those tasks submit counts too, but a detached thread that goes on submitting must not hold up the
// exit.
void Waits::await_in_flight(Lock& lock) noexcept try {
  std::uint64_t nested_before = 0;
  do {
    nested_before = engine_.submissions.nested();
    await_present(lock, Signals::heeded);
  } while (engine_.submissions.nested() != nested_before);
} catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the user has asked to leave now
}

void Waits::hand_over(Stream stream, std::span<const TaskId> tasks, Lock& lock) {
  // A host task is never issued, so for one of those this waits until it has finished.
  for (const TaskId id : tasks) await(id, Goal::issued, lock);
  if (!engine_.info.is_gpu) this_thread_scope().will_block();
  engine_.progress.hand_over(stream, tasks, lock);
  engine_.settle();
}

void Waits::raise(const std::shared_ptr<Failure>& failure, Lock& lock) {
  engine_.progress.throw_if_faulted();
  if (failure) engine_.graph.failures.mark_raised(failure);
  engine_.leave(lock);
  if (failure) failure->raise();
}

void Waits::sleep(const TaskRecord& task, Lock& lock, Deadline deadline) {
  if (task.stage == Stage::issued) {
    engine_.progress.watch(task.at);
    engine_.watcher.call();
  }
  Sleeper sleeper{.task = task.id, .stage = task.stage, .thread = this_thread_scope().thread};
  sleepers_.push_back(&sleeper);
  // A wait for the GPU itself spins too. With no GPU, the tasks need the cores.
  if (engine_.info.is_gpu) {
    lock.unlock();
    spin_until([&] { return sleeper.has_news || Clock::now() >= deadline; }, costs::eager_spin);
    lock_soon(lock);
  }
  if (!sleeper.has_news) sleeper.wake.wait_until(lock, deadline);
  std::erase(sleepers_, &sleeper);
}

// Each is woken only for its own news, or every submission would pay for a system call.
void Waits::wake_sleepers() {
  for (Sleeper* sleeper : sleepers_) {
    const TaskRecord* task = engine_.graph.tasks.find(sleeper->task);
    if (task == nullptr || task->stage != sleeper->stage ||
        engine_.workers.ready_for(sleeper->thread) != nullptr) {
      sleeper->has_news = true;
      sleeper->wake.notify_one();
    }
  }
}

}  // namespace abreast::detail
