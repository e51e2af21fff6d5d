#include "engine/task_graph.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace abreast::detail {
namespace {

TaskRecord::Details& details_for(TaskRecord& task, std::string_view name) {
  if (!task.details) task.details = std::make_unique<TaskRecord::Details>();
  task.has_details = true;
  task.details->streams.clear();
  name.empty() ? task.details->name.clear() : void(task.details->name = name);
  return *task.details;
}

void take_request(TaskRecord& task, Request& request) {
  task.priority = request.priority;
  task.may_wait_for_host = request.host_may_touch || request.barrier || !request.streams.empty();
  if (auto* launch = std::get_if<Launch>(&task.operation)) {
    task.arguments.resize(request.arguments.size(), boost::container::default_init);
    std::copy_n(request.arguments.data(), request.arguments.size(), task.arguments.data());
    launch->arguments = {task.arguments.data(), task.arguments.size()};
  }
  if (request.name.empty() && request.streams.empty() && request.owned.empty() && !request.outcome) return;
  TaskRecord::Details& details = details_for(task, request.name);
  for (const Stream stream : request.streams) details.streams.push_back(stream);
  for (Owned& owned : request.owned) details.owned.push_back(std::move(owned));
  details.outcome = request.outcome;
  if (request.outcome) request.outcome->task = task.id;
}

}  // namespace

TaskRecord& TaskGraph::add(Request& request, ThreadKey thread, bool hold) {
  TaskRecord& task = create(request.operation, thread);
  take_request(task, request);

  adding_for_ = thread;
  adding_held_ = hold;
  found_.clear();
  request.barrier ? hazards.add_barrier(task.id, found_) : hazards.add(task.id, request.touched(), found_);
  for (const Dependency& earlier : request.after) found_.push_back(earlier);
  set_dependencies(task, found_);
  const bool urgent = task.priority == Priority::urgent;
  if (urgent) expedite_dependencies(task);
  admit(task, hold && !urgent);
  return task;
}

TaskId TaskGraph::release(Owned what, TaskId after) {
  found_.clear();
  hazards.conflicts({.range = what.memory, .writes = true}, found_);
  found_.push_back({after, {}});
  for (Dependency& dependency : found_) dependency.via.kind = Via::Kind::order;

  TaskRecord& task = create(Release{}, 0);
  const TaskId id = task.id;
  details_for(task, {}).owned.push_back(std::move(what));
  set_dependencies(task, found_);
  block(task);
  if (task.blockers != 0) return id;
  finish(task);
  return 0;
}

void TaskGraph::watch_release(TaskRecord& release) {
  release.operation = Release{.is_patient = false};
  for (const Dependency& dependency : release.dependencies) {
    const TaskRecord* earlier = tasks.find(dependency.task);
    if (earlier != nullptr && earlier->stage == Stage::issued) watched.push_back(earlier->at);
  }
}

TaskRecord& TaskGraph::create(const Operation& operation, ThreadKey thread) {
  TaskRecord& task = tasks.create();
  task.operation = operation;
  task.thread = thread;
  task.stage = Stage::blocked;
  task.priority = Priority::ordinary;
  task.skipped = task.has_details = task.expedited = false;
  task.duration_us = 0;
  return task;
}

bool TaskGraph::forgotten(TaskId task) const {
  return !tasks.contains(task) && !(failures.any() && failures.of_task(task));
}

TaskId TaskGraph::join(std::span<const TaskId> earlier) {
  TaskRecord& task = create(Join{}, adding_for_);
  task.dependencies.clear();
  for (const TaskId id : earlier) task.dependencies.push_back({id, {}});
  admit(task, adding_held_);
  return task.id;
}

void TaskGraph::set_dependencies(TaskRecord& task, std::span<const Dependency> found) {
  task.dependencies.clear();
  for (const Dependency& dependency : found) {
    const bool repeat = !task.dependencies.empty() && task.dependencies.back().task == dependency.task;
    if (!repeat && !forgotten(dependency.task)) task.dependencies.push_back(dependency);
  }
}

// Lends urgency to all that the task needs and that has not been issued, and releases those that are held.
void TaskGraph::expedite_dependencies(const TaskRecord& urgent) {
  bool any_held = false;
  needing_.assign(1, &urgent);
  while (!needing_.empty()) {
    const TaskRecord& task = *needing_.back();
    needing_.pop_back();
    for (const Dependency& dependency : task.dependencies) {
      TaskRecord* earlier = tasks.find(dependency.task);
      if (earlier == nullptr || earlier->expedited || earlier->stage == Stage::issued) continue;
      earlier->expedited = true;
      earlier->priority = std::max(earlier->priority, Priority::lent);
      any_held = any_held || earlier->stage == Stage::held;
      lent_to_waiting = lent_to_waiting || earlier->stage != Stage::held;
      needing_.push_back(earlier);
    }
  }
  if (!any_held) return;
  std::ranges::copy_if(window, std::back_inserter(released), &TaskRecord::expedited);
  std::erase_if(window, [](const TaskRecord* task) { return task->expedited; });
}

void TaskGraph::admit(TaskRecord& task, bool hold) {
  if (failures.any()) inherit_failure(task);
  if (!task.runs_by_itself()) {
    block(task);
    if (task.blockers == 0) unblock(task);
    return;
  }

  bool behind_held = false;
  for (const Dependency& dependency : task.dependencies) {
    const TaskRecord* earlier = tasks.find(dependency.task);
    if (earlier == nullptr || earlier->stage == Stage::issued) continue;
    if (earlier->stage != Stage::held) return block(task);
    behind_held = behind_held || !earlier->expedited;
  }
  task.stage = Stage::held;
  (hold || behind_held ? window : released).push_back(&task);
  if (behind_held && !hold) window_is_needed = true;
}

bool TaskGraph::block_if_needed(TaskRecord& task) {
  const auto on_the_host = [&](const Dependency& dependency) {
    const TaskRecord* earlier = tasks.find(dependency.task);
    return earlier != nullptr && earlier->stage != Stage::issued;
  };
  if (std::ranges::none_of(task.dependencies, on_the_host)) return false;
  block(task);
  return true;
}

void TaskGraph::block(TaskRecord& task) {
  const bool needs_finish = is<HostTask, Release>(task.operation);
  task.stage = Stage::blocked;
  task.blockers = 0;
  for (const Dependency& dependency : task.dependencies) {
    TaskRecord* earlier = tasks.find(dependency.task);
    if (earlier == nullptr || (earlier->stage == Stage::issued && !needs_finish)) continue;
    earlier->dependents.push_back({&task, needs_finish, dependency.via.kind != Via::Kind::order});
    ++task.blockers;
    if (task.is_patient()) continue;
    if (earlier->stage == Stage::held && !earlier->expedited) window_is_needed = true;
    if (earlier->stage == Stage::issued) watched.push_back(earlier->at);
  }
}

void TaskGraph::unblock(TaskRecord& task) {
  if (is<Release>(task.operation)) return finish(task);
  const bool for_device = task.runs_by_itself();
  task.stage = for_device ? Stage::held : Stage::ready;
  (for_device ? released : ready).push_back(&task);
}

void TaskGraph::release_on_issue(TaskRecord& task) {
  std::erase_if(task.dependents, [&](const Dependent& dependent) {
    if (dependent.needs_finish) {
      if (!dependent.task->is_patient()) watched.push_back(task.at);
      return false;
    }
    if (--dependent.task->blockers == 0) unblock(*dependent.task);
    return true;
  });
}

void TaskGraph::finish(TaskRecord& task) {
  tasks.remove(task);
  for (const Dependent& dependent : task.dependents) {
    if (--dependent.task->blockers == 0) unblock(*dependent.task);
  }
  task.dependents.clear();
  if (!task.has_details) return;
  Owners& for_ours = is<Release>(task.operation) && !task.is_patient() ? needed_memory : spent;
  for (Owned& owned : task.details->owned)
    (owned.ours ? for_ours : leftovers).push_back(std::move(owned.owner));
  task.details->owned.clear();
  if (task.details->outcome) leftovers.push_back(std::move(task.details->outcome));
}

void TaskGraph::cancel(TaskRecord& task) {
  task.operation = Join{};
  if (task.stage == Stage::ready) unblock(task);
}

void TaskGraph::fail(Members failed, const std::exception_ptr& cause) {
  const auto failure = failures.add(failed.front()->name(), cause);
  for (TaskRecord* task : failed) skip(*task, failure);
}

void TaskGraph::inherit_failure(TaskRecord& task) {
  for (const Dependency& dependency : task.dependencies) {
    if (dependency.via.kind == Via::Kind::order) continue;
    for (const auto& failure : failures.all_of_task(dependency.task)) skip(task, failure);
  }
}

// Dependents are marked now, not when their turn comes: by then the error may have been raised.
void TaskGraph::skip(TaskRecord& task, const std::shared_ptr<Failure>& failure) {
  std::vector<TaskRecord*> pending{&task};
  while (!pending.empty()) {
    TaskRecord& next = *pending.back();
    pending.pop_back();
    if (!failures.attach(failure, next.id, next.thread)) continue;
    const bool first = !std::exchange(next.skipped, true);
    if (first && next.has_details && next.details->outcome) next.details->outcome->failure = failure;
    if (TaskFunction* function = function_of(next.operation);
        first && function != nullptr && function->if_skipped)
      function->why_skipped = failure->message;
    for (const Dependent& dependent : next.dependents) {
      if (dependent.takes_data) pending.push_back(dependent.task);
    }
  }
}

}  // namespace abreast::detail
