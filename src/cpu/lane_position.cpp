#include "cpu/lane_position.hpp"

#include <algorithm>
#include <functional>

namespace abreast::detail::cpu {
namespace {

std::uintptr_t in_half_steps(const void* code) { return reinterpret_cast<std::uintptr_t>(code) * 2; }

}  // namespace

void LanePosition::move_to(const module_abi::Site& site, bool second_half) {
  call_at(site).reached = in_half_steps(site.code) + (second_half ? 1 : 0);
}

bool LanePosition::stop_if_looping(const module_abi::Site& site) {
  Call& call = call_at(site);
  const bool looping = in_half_steps(site.code) <= call.reached;
  call.reached = looping ? (call.reached | 1) + 1 : in_half_steps(site.code);
  return looping;
}

std::strong_ordering LanePosition::operator<=>(const LanePosition& other) const {
  return std::lexicographical_compare_three_way(
      calls_.begin(), calls_.end(), other.calls_.begin(), other.calls_.end(),
      [](const Call& left, const Call& right) { return left.reached <=> right.reached; });
}

// Stacks grow downwards, so a frame below the caller's is this call's, or that of one which has returned.
LanePosition::Call& LanePosition::call_at(const module_abi::Site& site) {
  for (; !calls_.empty(); calls_.pop_back()) {
    Call& last = calls_.back();
    if (last.frame == site.frame && last.returns_to == site.returns_to) return last;
    if (!std::less<>()(last.frame, site.callers_frame)) {
      last.reached = in_half_steps(site.returns_to);
      break;
    }
  }
  return calls_.emplace_back(Call{site.frame, site.returns_to, 0});
}

}  // namespace abreast::detail::cpu
