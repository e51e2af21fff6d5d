#pragma once

// Waking a thread takes tens of microseconds, which is as long as a small halo exchange. These wait without
// sleeping for a while. They yield, since MPI often binds all of a rank's threads to one core.

#include <chrono>
#include <mutex>
#include <thread>

namespace abreast::detail {

/// Gives whether it came true in that time.
template <class Condition>
bool spin_until(const Condition& is_true, std::chrono::steady_clock::duration longest) {
  if (is_true()) return true;
  for (const auto end = std::chrono::steady_clock::now() + longest; std::chrono::steady_clock::now() < end;) {
    std::this_thread::yield();
    if (is_true()) return true;
  }
  return false;
}

/// For a lock that is held for a few driver calls at most.
inline void lock_soon(std::unique_lock<std::mutex>& lock) {
  if (!spin_until([&] { return lock.try_lock(); }, std::chrono::microseconds(30))) lock.lock();
}

}  // namespace abreast::detail
