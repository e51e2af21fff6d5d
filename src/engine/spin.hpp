#pragma once

// Waits that do not sleep for a while. They yield, since MPI often binds all of a rank's threads to one core.

#include <chrono>
#include <mutex>
#include <thread>

#include "program/cost_model.hpp"

namespace abreast::detail {

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

/// Gives whether it came true in that time.
template <class Condition>
bool spin_until(const Condition& is_true, Clock::duration longest) {
  if (is_true()) return true;
  for (const auto end = Clock::now() + longest; Clock::now() < end;) {
    std::this_thread::yield();
    if (is_true()) return true;
  }
  return false;
}

inline void lock_soon(Lock& lock) {
  if (!spin_until([&] { return lock.try_lock(); }, costs::lock_spin)) lock.lock();
}

}  // namespace abreast::detail
