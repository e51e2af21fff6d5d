#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>
#include <vector>

#include "runtime/foreign_graphs.hpp"
#include "runtime/host_queue.hpp"
#include "runtime/issuer.hpp"
#include "runtime/modules.hpp"
#include "runtime/scope.hpp"

namespace abreast::detail {

/// One device's runtime: the lock, and the threads that meet at it. The lock is never held during a wait or
/// around user code. Calls throw DeviceFault once the device is dead, unless they are noexcept.
class Core {
 public:
  static constexpr std::size_t window_size = 8192;

  /// A thread with this many unfinished tasks waits for the oldest quarter of them.
  static constexpr std::size_t max_unfinished = 65536;

  /// Smaller arrays of other libraries are not counted: the limit on tasks bounds them.
  static constexpr std::size_t least_counted_bytes = std::size_t{64} << 10;

  /// Dropped arrays wait for the next call to be freed, until they come to this much.
  static constexpr std::size_t max_unwatched_bytes = std::size_t{64} << 20;

  Core(std::unique_ptr<Device> device, const Settings& settings);
  ~Core();
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  Device& device() const { return *device_; }
  const DeviceInfo& info() const { return info_; }
  const Settings& settings() const { return settings_; }
  Modules& modules() { return modules_; }
  Counters counters();
  void check_alive();

  /// Throws StateError if there is an observer already.
  void attach(Observer& observer);
  void detach_observer() noexcept;

  /// What decides how a plan runs now.
  struct Conditions {
    bool has_failures = false;  // that are waiting to be raised
    std::uint64_t failures_so_far = 0;
    Split reserved{};
  };
  Conditions conditions();

  /// Keeps ordinary tasks off some SMs from now on. Where it cannot, it gives a Split of zeros, and says so
  /// once.
  Split reserve(const Scope& scope, std::int64_t sms);
  void end_reservation() noexcept;

  /// Called in the child of a fork, which has none of the runtime's threads. Every later call throws
  /// StateError.
  void mark_forked() { forked_ = true; }
  bool forked() const { return forked_; }

  /// For a fault that a call met outside the lock: throws it with the tasks that were in flight.
  [[noreturn]] void throw_fault(const DeviceFault& fault);

  /// Returns once a `stream` or `caller` task's body has run.
  TaskId submit(const Scope& scope, Request& request);

  /// Submits them with no other thread's task in between, and returns a task that ends after them all.
  TaskId submit_together(const Scope& scope, std::span<Request> requests, bool as_one_window);

  std::shared_ptr<HostQueue> make_queue(ThreadKey caller);

  void start_held() noexcept;
  bool done(const Scope& scope, TaskId task);

  /// Runs the host tasks that are ready on this thread's own queues.
  void run_caller_tasks(const Scope& scope);

  /// Like `done`, but it starts and runs nothing.
  bool has_finished(TaskId task);

  /// Calls `notify` on a thread of the runtime's once the task is done, or the device dead. It must not
  /// block.
  void when_done(TaskId task, Body notify);

  /// These raise an error that what they waited for has, once.
  void wait(const Scope& scope, TaskId task);
  void wait(const Scope& scope, const Access& access);
  void wait_for_thread(const Scope& scope);

  /// The same waits, but they raise no task's error.
  void finish(const Scope& scope, TaskId task);
  void finish(const Scope& scope, const Access& access);
  void finish_thread(const Scope& scope);

  /// Raises the error of a task that is already known to be skipped.
  void raise_if_skipped(const Scope& scope, TaskId task);

  /// Waits for every thread's tasks, and raises no task's error.
  void drain(const Scope& scope);

  /// Makes another library's stream follow these tasks.
  void hand_over(const Scope& scope, Stream stream, std::span<const TaskId> tasks) noexcept;

  /// It never blocks. `first`, if given, is a task to submit before, which the release then follows.
  void release(Release what, Request* first = nullptr) noexcept;

  /// Waits for a task as far as that needs only the device.
  void wait_on_device(const Scope& scope, TaskId task);

  /// The same for every thread's present tasks.
  void finish_on_device(const Scope& scope);

  /// Gives back other libraries' memory that finished tasks hold, and waits if the rest is too much.
  void limit_borrowed(const Scope& scope);

  /// Frees the memory that dropped arrays no longer need, for an allocation to reuse.
  void collect(const Scope& scope);

  /// Waits for the memory that dropped arrays hold, as far as that needs only the device.
  void reclaim(const Scope& scope);

  /// Finishes the tasks in flight, and prints the errors that nobody raised. Only the first call waits.
  void shut_down(const Scope& scope) noexcept;

  /// Held through each task under ABREAST_SERIAL.
  std::mutex serial_turn;
  /// Of uploads that wait in pinned memory.
  std::atomic<std::size_t> staged_bytes = 0;
  ForeignGraphs foreign_graphs;

 private:
  using Lock = std::unique_lock<std::mutex>;

  enum class Goal { ready, issued, finished };
  enum class Signals { ignored, heeded };
  struct Sleeper {
    TaskId task = 0;
    Stage stage = Stage::blocked;
    ThreadKey thread = 0;
    std::atomic<bool> has_news = false;
    std::condition_variable wake{};
  };
  // Other libraries' large arrays that are kept for tasks, each with the latest task that keeps it.
  struct Holdings {
    void note(Range range, TaskId task) {
      if (range.size() >= least_counted_bytes && keepers.insert_or_assign(range, task).second)
        bytes += range.size();
    }

    std::map<Range, TaskId> keepers;
    std::size_t bytes = 0;
    std::size_t check_at = 0;
  };
  struct Submitted {
    std::vector<TaskId> tasks;
    std::size_t prune_at = 1024;
  };

  // core.cpp: submission.
  Lock enter();
  void check_submission(const Scope& scope, const Request& request);
  TaskId add(const Scope& scope, Request& request, bool hold);
  void complete_submission(const Scope& scope, const Request& request, TaskId id, Lock& lock,
                           Signals signals);
  void await_issue(const Scope& scope, TaskId id, Lock& lock);
  Submitted& submitted_by(ThreadKey thread);
  void limit_unfinished(const Scope& scope, Lock& lock);
  void settle();
  void leave(const Scope& scope, Lock& lock);
  void throw_if_faulted();
  void remove_finished(std::vector<TaskId>& tasks) const;

  // core_waits.cpp
  void await(const Scope& scope, TaskId id, Goal goal, Lock& lock, Signals signals = Signals::ignored);
  std::vector<Dependency> await(const Scope& scope, const Access& access, Lock& lock);
  void await_present(const Scope& scope, Lock& lock, Signals signals);
  void await_all(const Scope& scope, Lock& lock, Signals signals);
  static void heed_signals(const Scope& scope, Lock& lock);
  void sleep(const Scope& scope, const TaskRecord& task, Lock& lock, Deadline deadline);
  void wake_sleepers();
  void hand_over(const Scope& scope, Stream stream, std::span<const TaskId> tasks, Lock& lock);
  void raise(const Scope& scope, const std::shared_ptr<Failure>& failure, Lock& lock);

  // core_urgency.cpp
  void warn_if_in_turn(const Scope& scope, const Request& request);
  void set_reservation(std::optional<Split> split);

  // core_lifetimes.cpp
  void watch_releases();
  void await_holders(const Scope& scope, TaskId keeper, Lock& lock);
  void await_in_flight(const Scope& scope, Lock& lock);

  // core_threads.cpp: running bodies, and watching lanes.
  std::shared_ptr<HostQueue> new_queue(std::size_t threads, ThreadKey caller);
  bool run_caller_task(ThreadKey thread, Lock& lock);
  void run_on_host(TaskRecord& task, Lock& lock);
  void run_callback(TaskRecord& task, Lock& lock);
  void run_body(TaskRecord& task, Stream stream, Lock& lock);
  void call_body(const TaskRecord& task, Stream stream);
  void watch();
  void stand_by(const HostQueue& queue, Lock& lock);
  void let_others_in(Lock& lock);
  bool poll_watched();
  void call_the_watcher();

  std::unique_ptr<Device> device_;
  const DeviceInfo& info_;
  Settings settings_;
  Modules modules_;

  std::mutex mutex_;
  std::uint64_t entries_ = 0;  // of users' calls
  TaskGraph graph_;
  Issuer issuer_;
  std::unordered_map<ThreadKey, Submitted> submitted_;
  std::size_t sweep_threads_at_ = 64;
  std::pair<ThreadKey, Submitted*> last_submitter_{};
  std::vector<TaskId> releases_;  // of the runtime's own memory
  std::vector<TaskId> unwatched_releases_;
  std::size_t unwatched_bytes_ = 0;
  Holdings borrowed_;
  std::vector<Sleeper*> sleepers_;
  std::vector<HostQueue*> caller_queues_;
  std::shared_ptr<HostQueue> pool_;
  std::shared_ptr<HostQueue> notifier_;
  std::uint64_t nested_submissions_ = 0;
  bool fault_raised_ = false;
  std::atomic<bool> has_reservation_ = false;
  std::atomic<bool> said_cannot_reserve_ = false;
  std::atomic<bool> said_urgent_in_turn_ = false;
  bool shut_down_ = false;
  bool forked_ = false;

  bool stopping_ = false;
  bool watcher_asleep_ = false;
  std::size_t standing_by_ = 0;  // queues' threads that do the watcher's work
  std::atomic<std::uint64_t> news_for_standing_by_ = 0;
  std::condition_variable wake_watcher_;
  std::thread watcher_;
};

}  // namespace abreast::detail
