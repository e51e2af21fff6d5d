#include "engine/submissions.hpp"

#include <algorithm>

#include "engine/engine.hpp"
#include "engine/hold.hpp"

namespace abreast::detail {
namespace {

bool is_for_the_caller(const Operation& operation) {
  return is<Callback>(operation) || (is<HostTask>(operation) && std::get<HostTask>(operation).on_caller);
}

}  // namespace

TaskId Submissions::submit(const Scope& scope, Request& request) {
  Lock lock = engine_.enter();
  limit_unfinished(scope, lock);
  check(scope, request);
  const TaskId id = add(scope, request, scope.hold != nullptr && !request.at_once);
  if (is_for_the_caller(request.operation)) call_function(scope, id, lock, Signals::heeded);
  if (!request.streams.empty()) pay_streams(scope, request, id, lock, Signals::heeded);
  engine_.leave(lock);
  return id;
}

TaskId Submissions::submit_together(const Scope& scope, std::span<Request> requests, bool as_one_window) {
  Lock lock = engine_.enter();
  limit_unfinished(scope, lock);
  for (const Request& request : requests) check(scope, request);
  const bool hold = as_one_window || (scope.hold != nullptr && !requests.front().at_once);
  Request end{.name = "the end of a plan"};
  for (Request& request : requests) end.after.push_back({add(scope, request, hold)});
  const TaskId whole = requests.size() == 1 ? end.after.front().task : add(scope, end, hold);
  if (as_one_window && scope.hold == nullptr) engine_.start_window();

  // Callbacks go first, since a task that owes a stream may be held behind one, and of those the urgent ones.
  std::vector<std::pair<int, std::size_t>> turns;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (is<Callback>(requests[index].operation)) {
      turns.emplace_back(engine_.graph.tasks.find(end.after[index].task)->priority == Priority::ordinary,
                         index);
    } else if (is_for_the_caller(requests[index].operation) || !requests[index].streams.empty()) {
      turns.emplace_back(2, index);
    }
  }
  std::ranges::sort(turns);
  for (const auto& [turn, index] : turns) {
    const TaskId id = end.after[index].task;
    if (is_for_the_caller(requests[index].operation)) call_function(scope, id, lock, Signals::ignored);
    pay_streams(scope, requests[index], id, lock, Signals::ignored);
  }
  engine_.leave(lock);
  return whole;
}

// It comes before a submission, so that an interruption leaves nothing submitted.
void Submissions::limit_unfinished(const Scope& scope, Lock& lock) {
  List& list = list_of(scope.thread);
  if (list.tasks.size() < list.prune_at) return;
  engine_.poll_all();
  engine_.graph.tasks.remove_finished(list.tasks);

  constexpr std::size_t quarter = costs::most_unfinished / 4;
  const std::size_t unfinished = list.tasks.size();
  list.prune_at = unfinished + std::clamp(unfinished, costs::tasks_between_polls, quarter);
  if (unfinished < costs::most_unfinished || scope.running != nullptr) return;
  const std::vector<TaskId> oldest(list.tasks.begin(), list.tasks.end() - 3 * quarter);
  for (const TaskId id : oldest) engine_.waits.await(id, Goal::finished, lock, Signals::heeded);
}

void Submissions::check(const Scope& scope, const Request& request) {
  engine_.progress.throw_if_faulted();
  if (scope.running != nullptr) {
    if (is<Callback>(request.operation)) scope.check_may_wait("A stream callback");
    if (!request.streams.empty() && request.owes_streams)
      scope.check_may_wait("A task on another library's memory");
    scope.running->note_submission(request.touched(), request.barrier);
    ++nested_;
  }
  const auto* host = std::get_if<HostTask>(&request.operation);
  if (host != nullptr && !host->on_caller && !host->function->queue) engine_.workers.start_pool();
}

TaskId Submissions::add(const Scope& scope, Request& request, bool hold) {
  TaskGraph& graph = engine_.graph;
  if (scope.urgent) request.priority = Priority::urgent;
  const auto* host = std::get_if<HostTask>(&request.operation);
  HostQueue* queue = host != nullptr ? host->function->queue.get() : nullptr;
  if (queue != nullptr) request.after.push_back({queue->last, {Via::Kind::order}});
  if (host != nullptr && !request.streams.empty()) {
    // The host cannot wait on a stream, so a task on a lane does that for it.
    Request follower{.priority = request.priority, .streams = request.streams};
    request.after.push_back({add(scope, follower, false)});
  }
  const TaskRecord& task = graph.add(request, scope.thread, hold);
  const TaskId id = task.id;
  if (engine_.observer != nullptr) engine_.observer->submitted(task, request);
  if (queue != nullptr) queue->last = id;
  if (queue != nullptr && task.priority == Priority::urgent && engine_.info.is_gpu) queue->alert();
  if (std::exchange(graph.lent_to_waiting, false)) {
    engine_.issuer.release_lent();
    engine_.workers.put_urgent_first();
  }
  for (const Owned& owned : request.owned) engine_.lifetimes.note_borrowed(owned.memory, id);

  ++engine_.counters.tasks;
  of_thread(scope.thread).push_back(id);
  if (scope.hold != nullptr) scope.hold->note(engine_);
  if (graph.window.size() >= costs::window_size) graph.window_is_needed = true;
  if (graph.needs_attention()) engine_.settle();
  return id;
}

void Submissions::call_function(const Scope& scope, TaskId id, Lock& lock, Signals signals) {
  try {
    engine_.waits.await(id, Goal::ready, lock, signals);
  } catch (const Interrupted&) {
    engine_.graph.cancel(*engine_.graph.tasks.find(id));
    engine_.settle();
    throw;
  }
  TaskRecord& task = *engine_.graph.tasks.find(id);
  if (is<HostTask>(task.operation) || !engine_.info.is_gpu) scope.will_block();
  engine_.workers.run(task, lock);
}

// Makes the other libraries' streams follow the task, now or at the scope's end.
void Submissions::pay_streams(const Scope& scope, const Request& request, TaskId id, Lock& lock,
                              Signals signals) {
  if (!request.owes_streams) return;
  if (scope.hold != nullptr && !request.at_once) {
    for (const Stream stream : request.streams) scope.hold->owe(engine_, stream, id, request.wholes);
    return;
  }
  try {
    if (signals == Signals::heeded) engine_.waits.await(id, Goal::issued, lock, signals);
  } catch (const Interrupted&) {
    // A stream cannot follow a task that waits on the host, so that one is withdrawn. Once it has begun, the
    // interruption has to wait.
    TaskRecord* task = engine_.graph.tasks.find(id);
    task != nullptr && task->stage == Stage::blocked ? engine_.graph.cancel(*task)
                                                     : engine_.waits.await(id, Goal::finished, lock);
    throw;
  }
  for (const Stream stream : request.streams) engine_.waits.hand_over(stream, {&id, 1}, lock);
}

Submissions::List& Submissions::find_list(ThreadKey thread) {
  if (lists_.size() >= sweep_at_) {
    for (auto& [key, list] : lists_) engine_.graph.tasks.remove_finished(list.tasks);
    std::erase_if(lists_, [](const auto& entry) { return entry.second.tasks.empty(); });
    sweep_at_ = std::max<std::size_t>(64, 2 * lists_.size());
  }
  last_ = {thread, &lists_[thread]};
  return *last_.second;
}

}  // namespace abreast::detail
