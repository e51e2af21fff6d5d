#pragma once

#include <atomic>
#include <condition_variable>
#include <span>
#include <vector>

#include "engine/spin.hpp"
#include "engine/task_table.hpp"

namespace abreast::detail {

class Engine;

enum class Goal : std::uint8_t { ready, issued, finished };
enum class Signals : std::uint8_t { ignored, heeded };

/// The threads that block for tasks.
class Waits {
 public:
  explicit Waits(Engine& engine) : engine_(engine) {}

  /// An error that what they waited for has is raised once.
  void wait(TaskId task, Errors errors);
  void wait(const Access& access, Errors errors);
  void wait_for_thread(Errors errors);

  /// For every thread's tasks. It raises no task's error.
  void drain();

  /// Waits as far as that needs only the device: a host task might be waiting for this thread.
  void wait_on_device(TaskId task);
  void wait_on_device();

  /// It starts a task that is held, and runs one that is ready on this thread's queues.
  bool done(TaskId id);

  /// It starts and runs nothing.
  bool has_finished(TaskId task);

  void raise_if_skipped(TaskId task);

  /// These throw only Interrupted: after a fault every task still comes to its end, doing nothing.
  void await(TaskId id, Goal goal, Lock& lock, Signals signals = Signals::ignored);
  void await_on_device(TaskId id, Lock& lock);
  void await_all(Lock& lock, Signals signals);
  void await_in_flight(Lock& lock) noexcept;

  /// Makes another library's stream follow these tasks.
  void hand_over(Stream stream, std::span<const TaskId> tasks, Lock& lock);

  /// Leaves the engine, and throws its fault or else the failure.
  void raise(const std::shared_ptr<Failure>& failure, Lock& lock);

  /// Under the lock.
  void wake_sleepers();

 private:
  struct Sleeper {
    TaskId task = 0;
    Stage stage = Stage::blocked;
    ThreadKey thread = 0;
    std::atomic<bool> has_news = false;
    std::condition_variable wake{};
  };

  void await_present(Lock& lock, Signals signals);
  void sleep(const TaskRecord& task, Lock& lock, Deadline deadline);

  Engine& engine_;
  std::vector<Sleeper*> sleepers_;
};

}  // namespace abreast::detail
