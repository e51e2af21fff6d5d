#pragma once

#include <memory>
#include <vector>

#include "engine/host_queue.hpp"

namespace abreast::detail {

/// Calls users' functions: on the shared pool, on their queues, and on the threads that submit or wait.
class Workers {
 public:
  explicit Workers(Engine& engine) : engine_(engine) {}

  /// With a `caller`, that thread runs its tasks whenever it waits.
  std::shared_ptr<HostQueue> make_queue(ThreadKey caller);

  /// Calls `notify` on a thread of ours once the task is done, or the device dead. It must not block.
  void when_done(TaskId task, Body notify);

  /// Those that are ready on this thread's own queues.
  void run_caller_tasks();

  void stop() noexcept;

  /// Runs a ready Callback or HostTask on this thread, and lets go of the lock meanwhile.
  void run(TaskRecord& task, Lock& lock);
  bool run_caller_task(ThreadKey thread, Lock& lock);

  // Under the lock.
  void start_pool();
  void post_ready();
  void put_urgent_first();
  HostQueue* ready_for(ThreadKey thread) const;
  bool will_need(ThreadKey thread) const;
  bool has_a_queue(ThreadKey thread) const;

 private:
  std::shared_ptr<HostQueue> new_queue(std::size_t threads, ThreadKey caller);
  void call(TaskRecord& task, Stream stream, Lock& lock);

  Engine& engine_;
  std::vector<HostQueue*> caller_queues_;
  std::shared_ptr<HostQueue> pool_;
  std::shared_ptr<HostQueue> notifier_;
};

}  // namespace abreast::detail
