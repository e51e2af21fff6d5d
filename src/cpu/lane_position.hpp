#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "cpu/module_abi.hpp"

namespace abreast::detail::cpu {

/// How far a lane has got in unoptimised code, whose addresses are in the order of its source. Of two lanes,
/// the lesser is behind.
class LanePosition {
 public:
  void clear() { calls_.clear(); }

  /// `second_half` is for the write of a copy, which has the site of its read.
  void move_to(const module_abi::Site& site, bool second_half = false);

  /// For the start of a basic block. Where that is the next turn of a loop, the lane stays just past the end
  /// of the last turn, and this returns true. Call move_to() when it goes on.
  bool stop_if_looping(const module_abi::Site& site);

  std::strong_ordering operator<=>(const LanePosition& other) const;

 private:
  struct Call {
    const void* frame;
    const void* returns_to;
    std::uintptr_t reached;  // in half steps, so that there is room just past each address
  };

  Call& call_at(const module_abi::Site& site);

  std::vector<Call> calls_;  // the outermost first
};

}  // namespace abreast::detail::cpu
