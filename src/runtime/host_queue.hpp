#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/task_table.hpp"

namespace abreast::detail {

/// Host tasks whose data is ready, and the threads that run them: the shared pool, or a user's queue. All but
/// the destructor and `outlive_caller` is called under the runtime's lock.
class HostQueue {
 public:
  using Run = std::function<void(TaskRecord&, std::unique_lock<std::mutex>&)>;
  using StandBy = std::function<void(const HostQueue&, std::unique_lock<std::mutex>&)>;

  /// With a `caller`, it has no thread: that one runs the tasks, through `take`.
  HostQueue(Core& owner, std::mutex& mutex, Run run, StandBy stand_by, std::size_t max_threads,
            ThreadKey caller);
  ~HostQueue();
  HostQueue(const HostQueue&) = delete;
  HostQueue& operator=(const HostQueue&) = delete;

  void post(TaskRecord& task);
  /// For when ready tasks may have been lent urgency.
  void put_urgent_first();
  TaskRecord* take();
  bool has_ready() const { return !ready_.empty(); }

  /// An urgent task is coming, so its thread stands by before it next sleeps.
  void alert();
  bool needs_its_thread() const { return stopping_ || has_ready(); }

  ThreadKey caller() const { return caller_; }
  void outlive_caller() noexcept;

  Core& core;
  TaskId last = 0;  // the task that the next one on a user's queue follows

 private:
  void work();
  std::size_t thread_limit() const;
  void call_a_thread();
  void start_thread();
  void add_thread() noexcept;

  std::mutex& mutex_;
  Run run_;
  StandBy stand_by_;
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
