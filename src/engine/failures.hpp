#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scope/scope.hpp"

namespace abreast::detail {

/// One task's error, shared by the tasks that were skipped because of it.
struct Failure {
  std::string message;
  std::exception_ptr cause;
  std::vector<TaskId> tasks;
  std::vector<ThreadKey> threads;  // that submitted those tasks

  [[noreturn]] void raise() const;
};

/// Whether a task ran. It outlives the task, for those who must know after the error has been raised.
struct Outcome {
  std::shared_ptr<const Failure> failure;
  TaskId task = 0;  // until it has been submitted
};

/// The failures that no wait has raised yet.
class Failures {
 public:
  bool any() const { return !pending_.empty(); }

  struct Count {
    bool any_pending = false;
    std::uint64_t so_far = 0;  // raised or not
  };
  Count count() const { return {any(), so_far_}; }

  std::shared_ptr<Failure> add(std::string_view task_name, std::exception_ptr cause);

  /// Returns false if the task has it already, or has as many as are kept for one task.
  bool attach(const std::shared_ptr<Failure>& failure, TaskId task, ThreadKey thread);

  using List = boost::container::small_vector<std::shared_ptr<Failure>, 1>;

  List all_of_task(TaskId task) const;
  std::shared_ptr<Failure> of_task(TaskId task) const;
  std::shared_ptr<Failure> of_thread(ThreadKey thread) const;
  const std::vector<std::shared_ptr<Failure>>& pending() const { return pending_; }

  /// From now on, new tasks are not skipped because of it.
  void mark_raised(const std::shared_ptr<Failure>& failure);

 private:
  std::vector<std::shared_ptr<Failure>> pending_;
  std::unordered_map<TaskId, List> by_task_;
  std::uint64_t so_far_ = 0;
};

}  // namespace abreast::detail
