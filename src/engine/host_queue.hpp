#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>

#include "engine/spin.hpp"
#include "engine/task_table.hpp"

namespace abreast::detail {

class Engine;

/// Host tasks whose data is ready, and the threads that run them: the shared pool, or a user's queue. All but
/// the destructor and `outlive_caller` is called under the lock.
class HostQueue {
 public:
  /// With a `caller`, it has no thread: that one runs the tasks, through `take`.
  HostQueue(Engine& owner, std::size_t max_threads, ThreadKey caller);
  ~HostQueue();
  HostQueue(const HostQueue&) = delete;
  HostQueue& operator=(const HostQueue&) = delete;

  void post(TaskRecord& task);
  /// For when ready tasks may have been lent urgency.
  void put_urgent_first();
  TaskRecord& take();
  bool has_ready() const { return !ready_.empty(); }

  /// An urgent task is coming, so its thread stands by before it next sleeps.
  void alert();
  bool needs_its_thread() const { return stopping_ || has_ready(); }

  ThreadKey caller() const { return caller_; }
  void outlive_caller() noexcept;

  Engine& engine;
  TaskId last = 0;  // the task that the next one on a user's queue follows

 private:
  void work();
  std::size_t thread_limit() const;
  void call_a_thread();
  void start_thread();
  void add_thread() noexcept;

  std::size_t max_threads_;
  ThreadKey caller_;
  std::deque<TaskRecord*> ready_;
  std::condition_variable wake_;
  std::condition_variable stopped_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
  std::size_t running_ = 0;
  bool is_alert_ = false;
  bool stopping_ = false;
};

}  // namespace abreast::detail
