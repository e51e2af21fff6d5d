#pragma once

#include <cstdint>

namespace abreast::detail::cpu {

/// Tells a lane that waits for another's write from one that is at work, by the memory that it touches.
class SpinDetector {
 public:
  /// A volatile read, an atomic function or a fence, and what was at its address.
  void polled(const void* address, std::uint64_t value) {
    if (watching_ && address == address_) {
      watching_ = value == value_;
      if (!watching_) evidence_ = 0;
      if (watching_ && !spins()) evidence_ += since_seen_ == 0 ? enough / repeats_alone : 1;
      since_seen_ = 0;
    } else if (watching_ && since_seen_ < longest_loop) {
      ++since_seen_;
    } else {
      *this = {};
      watching_ = true;
      address_ = address;
      value_ = value;
    }
  }

  /// Any other access.
  void touched() {
    if (++since_seen_ >= longest_loop) *this = {};
  }

  bool spins() const { return evidence_ >= enough; }

 private:
  static constexpr int enough = 4096;        // repeats among other accesses, as of a loop's volatile bound
  static constexpr int repeats_alone = 8;    // are as telling, with nothing between them
  static constexpr int longest_loop = 1100;  // in accesses: a look at a flag of each thread of a block

  const void* address_ = nullptr;
  std::uint64_t value_ = 0;
  int evidence_ = 0;
  int since_seen_ = 0;
  bool watching_ = false;
};

}  // namespace abreast::detail::cpu
