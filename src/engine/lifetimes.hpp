#pragma once

#include <atomic>
#include <map>
#include <vector>

#include "engine/request.hpp"

namespace abreast::detail {

class Engine;

/// Memory that tasks keep: the runtime's own that has been dropped, and other libraries'.
class Lifetimes {
 public:
  explicit Lifetimes(Engine& engine) : engine_(engine) {}

  /// Drops it once `after` and the tasks on its memory have finished, and never blocks. `first`, if given, is
  /// a task to submit before. If it is `ours`, no later task can mean that memory.
  void release(Owned what, TaskId after = 0, Request* first = nullptr) noexcept;

  /// Frees the memory that dropped arrays no longer need, for an allocation to reuse.
  void collect();

  /// Waits for the memory that dropped arrays hold, as far as that needs only the device.
  void reclaim();

  /// Gives back other libraries' memory that finished tasks hold, and waits if the rest is too much.
  void limit_borrowed();

  /// Under the lock.
  void note_borrowed(Range memory, TaskId keeper) {
    if (memory.size() >= costs::least_counted_bytes && borrowed_.insert_or_assign(memory, keeper).second)
      borrowed_bytes_ += memory.size();
  }

  /// Of uploads that wait in pinned memory.
  std::atomic<std::size_t> staged_bytes = 0;

 private:
  void watch_releases();
  void forget_returned();

  Engine& engine_;
  std::vector<TaskId> releases_;  // of the runtime's own memory
  std::vector<TaskId> unwatched_;
  std::size_t unwatched_bytes_ = 0;
  std::map<Range, TaskId> borrowed_;  // each with the latest task that keeps it
  std::size_t borrowed_bytes_ = 0;
  std::size_t check_borrowed_at_ = 0;
};

}  // namespace abreast::detail
