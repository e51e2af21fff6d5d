#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "engine/host_queue.hpp"

namespace abreast::detail {

/// A thread that polls the lanes which something on the host waits for. A driver callback would block its
/// stream, and could deadlock.
class Watcher {
 public:
  explicit Watcher(Engine& engine) : engine_(engine), thread_([this] { watch(); }) {}

  void stop() noexcept;

  /// The queue's thread does the watching for a while, so that no thread has to wake between a kernel and the
  /// urgent task that follows it.
  void stand_by(const HostQueue& queue, Lock& lock);

  // Under the lock.

  /// Wakes whoever watches, if there is something to watch, or news for a thread that stands by.
  void call(bool any_ready = false);

  /// Returns whether a task has finished.
  bool poll();

 private:
  void watch();
  void let_others_in(Lock& lock);

  Engine& engine_;
  bool stopping_ = false;
  bool asleep_ = false;
  std::size_t standing_by_ = 0;
  std::atomic<std::uint64_t> news_for_standing_by_ = 0;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace abreast::detail
