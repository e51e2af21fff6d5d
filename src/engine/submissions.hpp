#pragma once

#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/request.hpp"
#include "engine/waits.hpp"

namespace abreast::detail {

/// The way into the task graph, and each thread's unfinished tasks.
class Submissions {
 public:
  explicit Submissions(Engine& engine) : engine_(engine) {}

  /// Returns once a function that is this thread's to call has run.
  TaskId submit(const Scope& scope, Request& request);

  /// Submits them with no other thread's task in between, and returns a task that ends after them all.
  TaskId submit_together(const Scope& scope, std::span<Request> requests, bool as_one_window);

  // Under the lock.

  /// Some may have finished.
  std::vector<TaskId>& of_thread(ThreadKey thread) { return list_of(thread).tasks; }

  /// How many have been made from inside tasks.
  std::uint64_t nested() const { return nested_; }

 private:
  struct List {
    std::vector<TaskId> tasks;
    std::size_t prune_at = costs::tasks_between_polls;
  };

  List& list_of(ThreadKey thread) { return last_.first == thread ? *last_.second : find_list(thread); }
  List& find_list(ThreadKey thread);
  void limit_unfinished(const Scope& scope, Lock& lock);
  void check(const Scope& scope, const Request& request);
  TaskId add(const Scope& scope, Request& request, bool hold);
  void call_function(const Scope& scope, TaskId id, Lock& lock, Signals signals);
  void pay_streams(const Scope& scope, const Request& request, TaskId id, Lock& lock, Signals signals);

  Engine& engine_;
  std::unordered_map<ThreadKey, List> lists_;
  std::pair<ThreadKey, List*> last_{};
  std::size_t sweep_at_ = 0;
  std::uint64_t nested_ = 0;
};

}  // namespace abreast::detail
