// The part of Core that blocks.

#include <algorithm>
#include <utility>

#include "runtime/core.hpp"
#include "runtime/spin.hpp"

namespace abreast::detail {

// It throws only Interrupted: after a fault every task still comes to its end, doing nothing.
void Core::await(const Scope& scope, TaskId id, Goal goal, Lock& lock, Signals signals) {
  while (const TaskRecord* task = graph_.tasks.find(id)) {
    if (goal == Goal::ready && task->stage == Stage::ready) return;
    if (goal == Goal::issued && task->stage == Stage::issued) return;

    if (task->stage == Stage::held) {
      graph_.window_is_needed = true;
      settle();
      continue;
    }
    if (run_caller_task(scope.thread, lock)) continue;

    const auto will_need_this_thread = [&](const HostQueue* queue) {
      return queue->caller() == scope.thread && graph_.tasks.contains(queue->last);
    };
    scope.will_block();
    const Deadline deadline = signals == Signals::heeded ? scope.ask_at() : Deadline::max();
    const bool on_device =
        task->stage == Stage::issued && std::ranges::none_of(caller_queues_, will_need_this_thread);
    const Observer::Moment began = issuer_.moment();
    on_device ? issuer_.wait(task->at, lock, deadline) : sleep(scope, *task, lock, deadline);
    const bool timed_out = deadline != Deadline::max() && std::chrono::steady_clock::now() >= deadline;
    if (issuer_.observer != nullptr) issuer_.observer->waited(began, timed_out);
    if (on_device) settle();

    if (timed_out) heed_signals(scope, lock);
  }
}

void Core::heed_signals(const Scope& scope, Lock& lock) {
  lock.unlock();
  const bool interrupted = scope.language->interrupted();
  lock.lock();
  if (interrupted) throw Interrupted();
}

std::vector<Dependency> Core::await(const Scope& scope, const Access& access, Lock& lock) {
  std::vector<Dependency> needed;
  graph_.hazards.conflicts(access, needed);
  for (const Dependency& dependency : needed)
    await(scope, dependency.task, Goal::finished, lock, Signals::heeded);
  return needed;
}

void Core::await_present(const Scope& scope, Lock& lock, Signals signals) {
  for (const TaskId id : graph_.tasks.all()) {
    // Nothing watches for a release: it ends with the tasks that it follows.
    const TaskRecord* task = graph_.tasks.find(id);
    if (task != nullptr && task->runner != Runner::release) await(scope, id, Goal::finished, lock, signals);
  }
}

void Core::await_all(const Scope& scope, Lock& lock, Signals signals) {
  graph_.window_is_needed = true;
  settle();
  while (graph_.tasks.size() != 0) await_present(scope, lock, signals);
}

void Core::sleep(const Scope& scope, const TaskRecord& task, Lock& lock, Deadline deadline) {
  if (task.stage == Stage::issued) {
    issuer_.watch(task.at);
    call_the_watcher();
  }
  Sleeper sleeper{.task = task.id, .stage = task.stage, .thread = scope.thread};
  sleepers_.push_back(&sleeper);
  // A wait for the GPU itself spins too. With no GPU, the tasks need the cores.
  if (info_.is_gpu) {
    lock.unlock();
    spin_until([&] { return sleeper.has_news || std::chrono::steady_clock::now() >= deadline; },
               std::chrono::milliseconds(1));
    lock_soon(lock);
  }
  if (!sleeper.has_news) sleeper.wake.wait_until(lock, deadline);
  std::erase(sleepers_, &sleeper);
}

// Each is woken only for its own news, or every submission would pay for a system call.
void Core::wake_sleepers() {
  for (Sleeper* sleeper : sleepers_) {
    const TaskRecord* task = graph_.tasks.find(sleeper->task);
    const auto has_work_for_it = [&](const HostQueue* queue) {
      return queue->caller() == sleeper->thread && queue->has_ready();
    };
    if (task == nullptr || task->stage != sleeper->stage ||
        std::ranges::any_of(caller_queues_, has_work_for_it)) {
      sleeper->has_news = true;
      sleeper->wake.notify_one();
    }
  }
}

void Core::raise(const Scope& scope, const std::shared_ptr<Failure>& failure, Lock& lock) {
  throw_if_faulted();
  if (failure) graph_.failures.mark_raised(failure);
  leave(scope, lock);
  if (failure) failure->raise();
}

bool Core::done(const Scope& scope, TaskId id) {
  Lock lock = enter();
  const TaskRecord* task = graph_.tasks.find(id);
  if (task != nullptr) {
    if (task->stage == Stage::held) graph_.window_is_needed = true;
    if (task->stage == Stage::issued) issuer_.poll(task->at.lane);
    settle();
    if (scope.running == nullptr) run_caller_task(scope.thread, lock);
  }
  const bool finished = !graph_.tasks.contains(id);
  raise(scope, nullptr, lock);
  return finished;
}

void Core::run_caller_tasks(const Scope& scope) {
  Lock lock = enter();
  while (scope.running == nullptr && run_caller_task(scope.thread, lock)) {
  }
  leave(scope, lock);
}

bool Core::has_finished(TaskId task) {
  const Lock lock = enter();
  issuer_.poll_all();
  settle();
  return !graph_.tasks.contains(task);
}

void Core::wait(const Scope& scope, TaskId task) {
  scope.check_may_wait("Waiting for a task");
  Lock lock = enter();
  await(scope, task, Goal::finished, lock, Signals::heeded);
  raise(scope, graph_.failures.of_task(task), lock);
}

void Core::finish(const Scope& scope, TaskId task) {
  scope.check_may_wait("Waiting for a task");
  Lock lock = enter();
  await(scope, task, Goal::finished, lock, Signals::heeded);
}

void Core::finish(const Scope& scope, const Access& access) {
  scope.check_may_wait("Using this array from the host");
  Lock lock = enter();
  await(scope, access, lock);
}

void Core::raise_if_skipped(const Scope& scope, TaskId task) {
  Lock lock = enter();
  raise(scope, graph_.failures.of_task(task), lock);
}

void Core::wait(const Scope& scope, const Access& access) {
  scope.check_may_wait("Using this array from the host");
  Lock lock = enter();
  std::shared_ptr<Failure> failure;
  for (const Dependency& dependency : await(scope, access, lock)) {
    if (!failure) failure = graph_.failures.of_task(dependency.task);
  }
  raise(scope, failure, lock);
}

void Core::wait_for_thread(const Scope& scope) {
  finish_thread(scope);
  Lock lock = enter();
  raise(scope, graph_.failures.of_thread(scope.thread), lock);
}

void Core::finish_thread(const Scope& scope) {
  scope.check_may_wait("Waiting for all tasks");
  Lock lock = enter();
  // A host task adds what it submits to this list, so go on until the list stays empty.
  for (auto* tasks = &submitted_by(scope.thread).tasks; !tasks->empty();
       tasks = &submitted_by(scope.thread).tasks) {
    // The latest first: it often covers the rest.
    if (!graph_.tasks.contains(tasks->back())) {
      tasks->pop_back();
    } else {
      await(scope, tasks->back(), Goal::finished, lock, Signals::heeded);
    }
  }
}

void Core::drain(const Scope& scope) {
  Lock lock = enter();
  await_all(scope, lock, Signals::heeded);
  raise(scope, nullptr, lock);
}

void Core::hand_over(const Scope& scope, Stream stream, std::span<const TaskId> tasks) noexcept {
  if (forked_) return;
  Lock lock(mutex_);
  hand_over(scope, stream, tasks, lock);
}

void Core::hand_over(const Scope& scope, Stream stream, std::span<const TaskId> tasks, Lock& lock) {
  // A host task is never issued, so for one of those this waits until it has finished.
  for (const TaskId id : tasks) await(scope, id, Goal::issued, lock);
  if (!info_.is_gpu) scope.will_block();
  issuer_.hand_over(stream, tasks, lock);
  settle();
}

}  // namespace abreast::detail
