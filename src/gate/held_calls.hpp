#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "gate/call.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::gate {

/// Calls that wait to be made, in their order. One thread at a time may add, and any may issue.
class HeldCalls {
 public:
  explicit HeldCalls(const Driver& driver);

  bool is_empty() const {
    return issued_.load(std::memory_order_acquire) == added_.load(std::memory_order_acquire);
  }
  bool is_full() const {
    return added_.load(std::memory_order_relaxed) - issued_.load(std::memory_order_acquire) == ring_.size();
  }

  /// Copies a launch's arguments. `places` must last until it has been issued.
  void add(const Call& call, CUcontext context, std::span<const Place> places);

  /// Makes the oldest call, under its own context. False where there is none, or another thread is making it.
  bool issue_one();

  /// Returns when all that were added before have been made.
  void issue_all();

  /// The first failure of a held call since this was last asked.
  CUresult take_failure() {
    return failure_ != CUDA_SUCCESS ? failure_.exchange(CUDA_SUCCESS) : CUDA_SUCCESS;
  }
  std::uint64_t driver_ns() const { return driver_ns_; }

 private:
  static constexpr std::size_t cache_line = 64;

  struct alignas(cache_line) Held {
    Call call;
    CUcontext context = nullptr;
    std::span<const Place> places;
    std::vector<std::byte> arguments;
  };

  CUresult make(Held& held);
  CUresult launch(const LaunchCall& call, Held& held);

  const Driver& driver_;
  std::vector<Held> ring_;
  alignas(cache_line) std::atomic<std::uint64_t> added_ = 0;
  alignas(cache_line) std::atomic<std::uint64_t> issued_ = 0;
  std::atomic<CUresult> failure_ = CUDA_SUCCESS;
  alignas(cache_line) std::mutex issuing_;
  std::vector<void*> parameters_;
  std::atomic<std::uint64_t> driver_ns_ = 0;
};

/// Spins, but lets a thread that shares this core run now and then.
class Backoff {
 public:
  void pause();

 private:
  unsigned spins_ = 0;
};

}  // namespace abreast::detail::gate
