#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

namespace abreast::detail::gate {

using Clock = std::chrono::steady_clock;

inline float microseconds_since(Clock::time_point start) {
  return std::chrono::duration<float, std::micro>(Clock::now() - start).count();
}

/// Spins, but lets a thread that shares this core run now and then.
class Backoff {
 public:
  void pause() {
    constexpr unsigned spins_between_yields = 256;
    if (++spins_ % spins_between_yields == 0) std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }

 private:
  unsigned spins_ = 0;
};

/// For what is held a tenth as long as it takes to put a thread to sleep.
class SpinLock {
 public:
  void lock() {
    for (Backoff backoff; !try_lock();) backoff.pause();
  }
  bool try_lock() {
    return !is_taken_.load(std::memory_order_relaxed) && !is_taken_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { is_taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_taken_ = false;
};

/// A new thread takes the mask of its maker, and the program's signals are for its own threads.
template <class Work>
std::thread start_thread(const char* name, Work work) {
  struct SignalsBlocked {
    SignalsBlocked() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  return std::thread([name, work] {
    pthread_setname_np(pthread_self(), name);
    work();
  });
}

}  // namespace abreast::detail::gate
