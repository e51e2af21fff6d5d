#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "loader/driver.hpp"

namespace abreast::detail::gate {

/// No other thread can use a thread's own default stream, so its held calls go to a stand-in. That is a
/// blocking stream too, and the two are ordered wherever the thread's work moves from one to the other.
class ThreadStreams {
 public:
  explicit ThreadStreams(const Driver& driver);
  ~ThreadStreams();
  ThreadStreams(const ThreadStreams&) = delete;
  ThreadStreams& operator=(const ThreadStreams&) = delete;

  /// This thread's, in its current context. Null where there can be none.
  CUstream enter();
  /// Before the thread's own stream may be used again, and after its held calls have been issued.
  void leave() {
    if (has_any_.load(std::memory_order_relaxed)) leave_own();
  }

 private:
  struct StandIn {
    std::uint64_t context = 0;  // its id, which no later context has
    CUstream stream = nullptr;
    CUevent edge = nullptr;
    bool is_entered = false;
  };
  struct OfAThread {
    ThreadStreams* owner = nullptr;
    std::vector<StandIn> stand_ins{};
  };

  StandIn* find(bool may_make);
  void leave_own();
  static void end_thread(void* own);

  const Driver& driver_;
  pthread_key_t key_{};  // unlike a thread_local, it still serves in handlers at exit
  std::atomic<bool> has_any_ = false;
  std::mutex mutex_;
  std::vector<StandIn> spare_;
};

}  // namespace abreast::detail::gate
