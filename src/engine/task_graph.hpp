#pragma once

#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "engine/failures.hpp"
#include "engine/task_table.hpp"
#include "passes/hazards.hpp"

namespace abreast::detail {

/// The unfinished tasks, and which of them may go on. It calls no device and starts no thread.
///
/// A device task is held once all that it needs is held or on a lane; a stream callback is ready once all
/// that it needs is on a lane; any other task is ready once all that it needs has finished. A task that is
/// skipped still takes its turn, doing nothing, since later tasks are ordered through it.
class TaskGraph final : Hazards::Book {
 public:
  /// With `hold`, or behind a held task, a device task joins the window. Else it is released. An urgent
  /// one always is, with the held tasks that it needs.
  TaskRecord& add(Request& request, ThreadKey thread, bool hold);

  /// Returns the task that keeps it until `after` and the tasks on its memory have finished, or 0.
  TaskId release(Owned what, TaskId after);

  /// Makes a release end as soon as the tasks before it have. It starts none that is held.
  void watch_release(TaskRecord& release);

  /// Holds a device task on the host if something that it needs is held there.
  bool block_if_needed(TaskRecord& task);

  void issued(TaskRecord& task, Mark at) {
    task.stage = Stage::issued;
    task.at = at;
    if (!task.dependents.empty()) release_on_issue(task);
  }
  void finish(TaskRecord& task);

  /// Makes a task that is blocked, or that its submitter was to run, do nothing in its turn.
  void cancel(TaskRecord& task);

  /// Records the error of `tasks`, and skips all that takes data from them.
  void fail(Members tasks, const std::exception_ptr& cause);
  void inherit_failure(TaskRecord& task);

  TaskTable tasks;
  Failures failures;
  Hazards hazards{*this};

  // What the owner must act on.
  using Owners = std::vector<std::shared_ptr<const void>>;
  std::vector<TaskRecord*> window;    // in an order that their dependencies allow
  std::vector<TaskRecord*> released;  // device tasks to issue now; none needs a held task
  std::vector<TaskRecord*> ready;     // to hand to their runners
  std::vector<Mark> watched;          // marks that a host task waits for
  Owners leftovers;                   // to drop outside the lock, and outside any task
  Owners spent;                       // to drop outside the lock
  Owners needed_memory;               // to free before any wait returns
  bool window_is_needed = false;
  bool lent_to_waiting = false;  // to a task that may be queued on the host behind ordinary ones

  bool needs_attention() const {
    return window_is_needed || !released.empty() || !ready.empty() || !watched.empty();
  }

 private:
  bool forgotten(TaskId task) const override;
  TaskId join(std::span<const TaskId> earlier) override;

  TaskRecord& create(const Operation& operation, ThreadKey thread);
  void set_dependencies(TaskRecord& task, std::span<const Dependency> found);
  void expedite_dependencies(const TaskRecord& urgent);
  void admit(TaskRecord& task, bool hold);
  void block(TaskRecord& task);
  void unblock(TaskRecord& task);
  void release_on_issue(TaskRecord& task);
  void skip(TaskRecord& task, const std::shared_ptr<Failure>& failure);

  std::vector<Dependency> found_;
  std::vector<const TaskRecord*> needing_;
  ThreadKey adding_for_ = 0;
  bool adding_held_ = false;
};

}  // namespace abreast::detail
