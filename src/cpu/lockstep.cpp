#include "cpu/lockstep.hpp"

#include <bit>
#include <thread>

namespace abreast::detail::cpu {
namespace {

// A warp that loops gives way after this many steps, in case it waits for another in a way that we do not
// see.
constexpr int slice = 1024;

// Lanes that spin hold their warp back while another block, or the host, may yet be what they wait for.
constexpr std::chrono::milliseconds patience{50};
// The same while other warps seem to be at work.
constexpr std::chrono::seconds patience_beside_work{5};
// So that time in which the system ran another thread is not enough.
constexpr int least_rounds_held = 64;

}  // namespace

void Lockstep::start_block(std::uint32_t threads, std::atomic<bool>& waits_within_warps) {
  if (lanes_.size() < threads) lanes_.resize(threads);
  warps_.assign((threads + warp_size - 1) / warp_size, {});
  group_ = {};
  stopped_ = 0;
  steps_in_slice_ = 0;
  waits_within_warps_ = &waits_within_warps;
}

bool Lockstep::must_stop(std::uint32_t thread, const module_abi::Event& event) {
  using enum module_abi::Event::Kind;
  Lane& lane = lanes_[thread];
  Warp& warp = warps_[thread / warp_size];
  const std::uint32_t bit = 1U << thread % warp_size;
  if (event.kind == start) {
    lane.position.clear();
    lane.spin = {};
    return false;
  }
  if (event.kind == basic_block) {
    if (!lane.position.stop_if_looping(event.site)) return false;
    warp.looping |= bit;
  } else {
    lane.position.move_to(event.site, event.kind == copy);
    if (event.kind == poll || event.kind == atomic) {
      lane.spin.polled(event.address, event.value);
    } else {
      lane.spin.touched();
    }
  }
  warp.stopped |= bit;
  ++stopped_;
  return true;
}

std::uint32_t Lockstep::go_on(std::uint32_t thread, const module_abi::Event& event) {
  using enum module_abi::Event::Kind;
  if (event.kind == basic_block) lanes_[thread].position.move_to(event.site);
  // This may be what the passed lanes wait for. If so, the warp comes together again after their loop.
  const bool writes = event.kind == write || event.kind == copy || event.kind == atomic;
  if (writes && !lanes_[thread].spin.spins()) warps_[group_.warp].passed = 0;
  return group_.lanes;
}

Lockstep::Group Lockstep::next() {
  for (;; next_warp()) {
    Warp& warp = warps_[group_.warp];
    if ((warp.stopped & ~warp.passed) == 0) warp.passed = 0;
    if (warp.stopped == 0) continue;

    const std::uint32_t lanes = furthest_behind(group_.warp);
    const bool spin = all_spin(group_.warp, lanes);
    const bool looping = (lanes & warp.looping) != 0;
    if (looping && steps_in_slice_ >= (spin ? 1 : slice)) continue;

    if (!spin || lanes == warp.stopped) {
      warp.held_since.reset();
      warp.rounds_held = 0;
    }
    worked_in_round_ |= !spin;
    ++steps_in_slice_;
    warp.stopped &= ~lanes;
    warp.looping &= ~lanes;
    stopped_ -= std::popcount(lanes);
    group_.lanes = lanes;
    return group_;
  }
}

std::uint32_t Lockstep::furthest_behind(std::uint32_t warp) const {
  const LanePosition* least = nullptr;
  std::uint32_t found = 0;
  for (std::uint32_t left = warps_[warp].stopped & ~warps_[warp].passed; left != 0; left &= left - 1) {
    const int lane = std::countr_zero(left);
    const LanePosition& position = lanes_[warp * warp_size + lane].position;
    const auto order = least == nullptr ? std::strong_ordering::less : position <=> *least;
    if (std::is_lt(order)) {
      least = &position;
      found = 0;
    }
    if (std::is_lteq(order)) found |= 1U << lane;
  }
  return found;
}

bool Lockstep::all_spin(std::uint32_t warp, std::uint32_t lanes) const {
  for (; lanes != 0; lanes &= lanes - 1) {
    if (!lanes_[warp * warp_size + std::countr_zero(lanes)].spin.spins()) return false;
  }
  return true;
}

void Lockstep::next_warp() {
  steps_in_slice_ = 0;
  if (++group_.warp != warps_.size()) return;
  group_.warp = 0;
  end_round();
}

// Lets lanes pass those that spin ahead of them in vain, as a GPU has done since Volta.
void Lockstep::end_round() {
  bool any_passed = false;
  for (std::uint32_t index = 0; index < warps_.size(); ++index) {
    Warp& warp = warps_[index];
    const std::uint32_t lanes = furthest_behind(index);
    if (lanes == 0 || lanes == warp.stopped || !all_spin(index, lanes) || !has_waited_enough(warp)) continue;
    warp.passed |= lanes;
    any_passed = true;
  }
  if (!worked_in_round_ && !any_passed) std::this_thread::yield();
  worked_in_round_ = false;
}

bool Lockstep::has_waited_enough(Warp& warp) {
  if (!worked_in_round_ && *waits_within_warps_) return true;
  const Clock::time_point now = Clock::now();
  if (!warp.held_since) warp.held_since = now;
  if (++warp.rounds_held < least_rounds_held) return false;
  if (now - *warp.held_since < (worked_in_round_ ? patience_beside_work : patience)) return false;
  *waits_within_warps_ = true;
  return true;
}

}  // namespace abreast::detail::cpu
