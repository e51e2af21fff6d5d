#include "runtime/core.hpp"

#include <algorithm>
#include <utility>

#include "runtime/spin.hpp"

namespace abreast::detail {

Core::Core(std::unique_ptr<Device> device, const Settings& settings)
    : device_(std::move(device)),
      info_(device_->info()),
      settings_(settings),
      modules_(*this, *device_, settings.batching != Batching::never),
      issuer_(*device_, graph_, settings_),
      watcher_([this] { watch(); }) {}

Core::~Core() {
  foreign_graphs.forget_all();
  shut_down(this_thread_scope());
  {
    Lock lock(mutex_);
    await_all(this_thread_scope(), lock, Signals::ignored);
    leave(this_thread_scope(), lock);
    lock.lock();
    stopping_ = true;
    wake_watcher_.notify_one();
  }
  watcher_.join();
  pool_.reset();
  notifier_.reset();
}

// In a forked child, the lock may belong to a thread that is gone.
Core::Lock Core::enter() {
  if (forked_) throw_forked();
  Lock lock(mutex_, std::defer_lock);
  lock_soon(lock);
  ++entries_;
  return lock;
}

Core::Conditions Core::conditions() {
  const Lock lock = enter();
  return {graph_.failures.any(), graph_.failures.so_far(), issuer_.pools.reserved()};
}

Counters Core::counters() {
  const Lock lock = enter();
  return issuer_.counters;
}

void Core::attach(Observer& observer) {
  const Lock lock = enter();
  if (issuer_.observer != nullptr)
    throw StateError(info_.id + " is being profiled already. End that profile first.");
  issuer_.observer = &observer;
}

void Core::detach_observer() noexcept {
  const Lock lock(mutex_);
  issuer_.observer = nullptr;
}

void Core::check_alive() {
  const Lock lock = enter();
  throw_if_faulted();
}

void Core::throw_fault(const DeviceFault& fault) {
  const Lock lock(mutex_);
  issuer_.abandon(fault);
  settle();
  fault_raised_ = true;
  throw DeviceFault(issuer_.fault->what(), issuer_.fault->status());
}

void Core::throw_if_faulted() {
  if (!issuer_.fault) return;
  fault_raised_ = true;
  throw DeviceFault(issuer_.fault->what(), issuer_.fault->status());
}

TaskId Core::submit(const Scope& scope, Request& request) {
  if (!request.streams.empty()) warn_if_in_turn(scope, request);
  Lock lock = enter();
  limit_unfinished(scope, lock);
  check_submission(scope, request);
  const TaskId id = add(scope, request, scope.hold != nullptr);
  complete_submission(scope, request, id, lock, Signals::heeded);
  leave(scope, lock);
  return id;
}

TaskId Core::submit_together(const Scope& scope, std::span<Request> requests, bool as_one_window) {
  for (const Request& request : requests) {
    if (!request.streams.empty() && !as_one_window) warn_if_in_turn(scope, request);
  }
  Lock lock = enter();
  limit_unfinished(scope, lock);
  for (const Request& request : requests) check_submission(scope, request);
  const bool hold = as_one_window || scope.hold != nullptr;
  std::vector<TaskId> ids;
  ids.reserve(requests.size());
  for (Request& request : requests) ids.push_back(add(scope, request, hold));

  TaskId whole = ids.empty() ? 0 : ids.front();
  if (ids.size() != 1) {
    Request end{.name = "the end of a plan"};
    end.more().after = ids;
    whole = add(scope, end, hold);
  }
  if (as_one_window && scope.hold == nullptr) {
    graph_.window_is_needed = true;
    settle();
  }

  // Callbacks first, since a task that owes a stream may be held behind one, and of those the urgent ones.
  enum Turn : std::uint8_t { urgent_callback, callback, other };
  boost::container::small_vector<Turn, 8> turns;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (requests[index].runner != Runner::stream) {
      turns.push_back(other);
    } else {
      turns.push_back(graph_.tasks.find(ids[index])->priority == Priority::ordinary ? callback
                                                                                    : urgent_callback);
    }
  }
  for (const Turn turn : {urgent_callback, callback, other}) {
    for (std::size_t index = 0; index < ids.size(); ++index) {
      if (turns[index] == turn)
        complete_submission(scope, requests[index], ids[index], lock, Signals::ignored);
    }
  }
  leave(scope, lock);
  return whole;
}

void Core::check_submission(const Scope& scope, const Request& request) {
  throw_if_faulted();
  if (request.runner == Runner::stream) scope.check_may_wait("A stream callback");
  if (!request.streams.empty() && request.owes_streams)
    scope.check_may_wait("A task on another library's memory");
  if (scope.running != nullptr) {
    scope.running->note_submission(request);
    ++nested_submissions_;
  }
  if (request.runner == Runner::host && !request.extras->queue && !pool_) {
    // Host tasks may wait for each other or for I/O, so even a small machine gets several threads.
    pool_ = new_queue(std::max(8U, std::thread::hardware_concurrency()), 0);
  }
}

TaskId Core::add(const Scope& scope, Request& request, bool hold) {
  if (scope.urgent) request.priority = Priority::urgent;
  HostQueue* queue = request.extras ? request.extras->queue.get() : nullptr;
  if (queue != nullptr) request.extras->after.push_back(queue->last);
  if ((request.runner == Runner::host || request.runner == Runner::caller) && !request.streams.empty()) {
    // The host cannot wait on a stream, so a task on a lane does that for it.
    Request follower{.priority = request.priority, .streams = request.streams};
    request.extras->after.push_back(add(scope, follower, false));
  }
  const TaskRecord& task = graph_.add(request, scope.thread, hold);
  const TaskId id = task.id;
  if (issuer_.observer != nullptr) issuer_.observer->submitted(task, request);
  if (queue != nullptr) queue->last = id;
  if (queue != nullptr && task.priority == Priority::urgent && info_.is_gpu) queue->alert();
  if (std::exchange(graph_.lent_to_waiting, false)) {
    issuer_.release_lent();
    if (pool_) pool_->put_urgent_first();
  }
  for (const Borrowed& memory : request.borrowed) borrowed_.note(memory.range, id);

  ++issuer_.counters.tasks;
  submitted_by(scope.thread).tasks.push_back(id);
  if (scope.hold != nullptr) scope.hold->note(*this);
  if (graph_.window.size() >= window_size) graph_.window_is_needed = true;
  if (graph_.needs_attention()) settle();
  return id;
}

void Core::complete_submission(const Scope& scope, const Request& request, TaskId id, Lock& lock,
                               Signals signals) {
  if (request.runner == Runner::stream || request.runner == Runner::caller) {
    try {
      await(scope, id, Goal::ready, lock, signals);
    } catch (const Interrupted&) {
      graph_.cancel(*graph_.tasks.find(id));
      settle();
      throw;
    }
    TaskRecord& task = *graph_.tasks.find(id);
    if (request.runner == Runner::caller || !info_.is_gpu) scope.will_block();
    request.runner == Runner::stream ? run_callback(task, lock) : run_on_host(task, lock);
  }
  if (!request.owes_streams || request.streams.empty()) return;
  if (scope.hold == nullptr && signals == Signals::heeded) await_issue(scope, id, lock);
  for (const Stream stream : request.streams) {
    if (scope.hold == nullptr) {
      hand_over(scope, stream, {&id, 1}, lock);
      continue;
    }
    std::vector<TaskId>& owed = scope.hold->owed_to(*this, stream);
    if (owed.size() == owed.capacity()) remove_finished(owed);
    owed.push_back(id);
  }
}

// Another library's stream cannot follow a task that waits on the host, so an interruption withdraws it. Once
// it has begun, the interruption has to wait.
void Core::await_issue(const Scope& scope, TaskId id, Lock& lock) {
  try {
    await(scope, id, Goal::issued, lock, Signals::heeded);
  } catch (const Interrupted&) {
    TaskRecord* task = graph_.tasks.find(id);
    if (task != nullptr && task->stage == Stage::blocked) {
      graph_.cancel(*task);
    } else {
      await(scope, id, Goal::finished, lock);
    }
    throw;
  }
}

// Leaves the list at most half full, so that pruning a full list costs O(1) a task.
void Core::remove_finished(std::vector<TaskId>& tasks) const {
  std::erase_if(tasks, [&](TaskId id) { return !graph_.tasks.contains(id); });
  tasks.reserve(2 * tasks.size());
}

Core::Submitted& Core::submitted_by(ThreadKey thread) {
  if (last_submitter_.first == thread) return *last_submitter_.second;
  if (submitted_.size() >= sweep_threads_at_) {
    for (auto& [key, submitted] : submitted_) remove_finished(submitted.tasks);
    std::erase_if(submitted_, [](const auto& entry) { return entry.second.tasks.empty(); });
    sweep_threads_at_ = std::max<std::size_t>(64, 2 * submitted_.size());
  }
  last_submitter_ = {thread, &submitted_[thread]};
  return *last_submitter_.second;
}

// It comes before a submission, so that an interruption leaves nothing submitted.
void Core::limit_unfinished(const Scope& scope, Lock& lock) {
  Submitted& submitted = submitted_by(scope.thread);
  if (submitted.tasks.size() < submitted.prune_at) return;
  issuer_.poll_all();
  settle();
  remove_finished(submitted.tasks);

  constexpr std::size_t quarter = max_unfinished / 4;
  const std::size_t unfinished = submitted.tasks.size();
  submitted.prune_at = unfinished + std::max<std::size_t>(1024, std::min(unfinished, quarter));
  if (unfinished < max_unfinished || scope.running != nullptr) return;
  submitted.prune_at = unfinished + quarter;
  const std::vector<TaskId> oldest(submitted.tasks.begin(), submitted.tasks.end() - 3 * quarter);
  for (const TaskId id : oldest) await(scope, id, Goal::finished, lock, Signals::heeded);
}

// Acts on all that the last change to the graph made possible.
void Core::settle() {
  issuer_.advance();
  graph_.needed_memory.clear();
  for (TaskRecord* task : graph_.ready) {
    if (task->runner == Runner::host) (task->extras->queue ? task->extras->queue : pool_)->post(*task);
  }
  if (standing_by_ != 0 && !graph_.ready.empty()) ++news_for_standing_by_;
  graph_.ready.clear();
  if (!sleepers_.empty()) wake_sleepers();
  call_the_watcher();
}

// What finished tasks owned may be the user's, with a destructor that calls back in, or the running task's
// queue.
void Core::leave(const Scope& scope, Lock& lock) {
  const bool drops_users = scope.running == nullptr && !(graph_.leftovers.empty() && graph_.owners.empty());
  if (!drops_users && graph_.spent.empty()) return lock.unlock();
  const auto spent = std::exchange(graph_.spent, {});
  const auto leftovers = drops_users ? std::exchange(graph_.leftovers, {}) : decltype(graph_.leftovers)();
  const auto owners = drops_users ? std::exchange(graph_.owners, {}) : decltype(graph_.owners)();
  lock.unlock();
}

void Core::start_held() noexcept {
  if (forked_) return;
  const Lock lock(mutex_);
  graph_.window_is_needed = true;
  settle();
}

}  // namespace abreast::detail
