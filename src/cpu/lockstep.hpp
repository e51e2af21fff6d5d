#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/lane_position.hpp"
#include "cpu/module_abi.hpp"
#include "cpu/spin_detector.hpp"

namespace abreast::detail::cpu {

inline constexpr std::uint32_t warp_size = 32;

/// Chooses who goes next in a block whose warps run in step. Lanes stop before each access to memory that
/// they may share, and at the end of each turn of a loop. Those that are furthest behind in a warp then go on
/// together, so lanes that a branch has parted meet again after it.
class Lockstep {
 public:
  struct Group {
    std::uint32_t warp = 0;
    std::uint32_t lanes = 0;
  };

  /// `waits_within_warps` is kept for each kernel. It is set once lanes have been held back in vain, and from
  /// then on they are not held for long.
  void start_block(std::uint32_t threads, std::atomic<bool>& waits_within_warps);

  /// Notes what `thread` is about to do. If this returns true, it must wait until next() names it, and then
  /// call go_on().
  bool must_stop(std::uint32_t thread, const module_abi::Event& event);
  /// Returns the lanes that go with it.
  std::uint32_t go_on(std::uint32_t thread, const module_abi::Event& event);

  bool any_stopped() const { return stopped_ != 0; }
  /// Some thread must be stopped.
  Group next();

 private:
  using Clock = std::chrono::steady_clock;

  struct Lane {
    LanePosition position;
    SpinDetector spin;
  };

  struct Warp {
    std::uint32_t stopped = 0;
    std::uint32_t looping = 0;                    // those that stopped at the end of a turn
    std::uint32_t passed = 0;                     // those that spin, and that the rest no longer wait for
    std::optional<Clock::time_point> held_since;  // by lanes that spin
    int rounds_held = 0;
  };

  std::uint32_t furthest_behind(std::uint32_t warp) const;
  bool all_spin(std::uint32_t warp, std::uint32_t lanes) const;
  void next_warp();
  void end_round();
  bool has_waited_enough(Warp& warp);

  std::vector<Lane> lanes_;
  std::vector<Warp> warps_;
  Group group_;  // the last that was chosen
  std::uint32_t stopped_ = 0;
  int steps_in_slice_ = 0;
  bool worked_in_round_ = false;
  std::atomic<bool>* waits_within_warps_ = nullptr;
};

}  // namespace abreast::detail::cpu
