#include "cpu/block_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace abreast::detail::cpu {
namespace {

// Thrown in a waiting thread when another has failed.
struct Unwind {};

template <class Visit>
void for_each_lane(std::uint32_t lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<std::uint32_t>(std::countr_zero(lanes)));
}

}  // namespace

std::string describe_position(module_abi::Index block, module_abi::Index thread) {
  return fmt::format("thread ({}, {}, {}) of block ({}, {}, {})", thread.x, thread.y, thread.z, block.x,
                     block.y, block.z);
}

BlockRunner& BlockRunner::of_this_thread() {
  thread_local BlockRunner runner;
  return runner;
}

void BlockRunner::run(const module_abi::KernelEntry& kernel, const module_abi::Work& work,
                      std::atomic<bool>& waits_within_warps) {
  const std::uint32_t count = work.block_size.x * work.block_size.y * work.block_size.z;
  threads_.assign(count, {});
  warps_.assign((count + warp_size - 1) / warp_size, {.alive = ~0U});
  if (count % warp_size != 0) warps_.back().alive = (1U << count % warp_size) - 1;
  ready_.clear();
  gave_way_.clear();
  at_barrier_.clear();
  alive_ = count;
  votes_ = 0;
  work_ = work;
  kernel_ = &kernel;
  lockstep_.start_block(kernel.in_step ? count : 0, waits_within_warps);

  try {
    // Started threads go first, so that warps which never meet at a barrier share 32 fibres.
    for (std::uint32_t started = 0; alive_ != 0;) {
      if (!ready_.empty()) {
        resume_all(ready_);
      } else if (started < count) {
        switch_to(started++);
      } else if (lockstep_.any_stopped()) {
        const Lockstep::Group group = lockstep_.next();
        for_each_lane(group.lanes, [&](std::uint32_t lane) { switch_to(group.warp * warp_size + lane); });
      } else if (!gave_way_.empty()) {
        resume_all(gave_way_);
      } else {
        throw deadlock();
      }
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  // Outside the handler, since the thread's fibres share one record of the exceptions in flight.
  if (failure_) unwind_all();
  kernel_ = nullptr;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

unsigned BlockRunner::barrier(bool vote) {
  require_fibre();
  const Thread& self = threads_[current_];
  at_barrier_.push_back(current_);
  votes_ += vote ? 1 : 0;
  open_barrier_if_full();
  wait();
  return static_cast<unsigned>(self.received.value);
}

module_abi::Exchange BlockRunner::exchange(std::uint32_t mask, std::uint64_t value,
                                           std::uint32_t source_lane) {
  require_fibre();
  const std::uint32_t own_bit = 1U << current_ % warp_size;
  if ((mask & own_bit) == 0) {
    throw KernelFailure{
        fmt::format("{} calls a warp operation whose mask, {:#010x}, leaves it out. Call it only from the "
                    "lanes in the mask.",
                    describe_position(work_.block, index_of(current_)), mask)};
  }
  Thread& self = threads_[current_];
  self.mask = mask;
  self.source_lane = source_lane % warp_size;
  self.value = value;
  warps_[current_ / warp_size].waiting |= own_bit;
  exchange_if_complete(current_ / warp_size, mask);
  wait();
  return self.received;
}

unsigned BlockRunner::step(const module_abi::Event& event) {
  // A module's destructors run outside any block.
  if (kernel_ == nullptr || !kernel_->in_step) return 0;
  if (threads_[current_].fibre->has_on_stack(event.address) || !lockstep_.must_stop(current_, event))
    return 0;
  wait();
  return lockstep_.go_on(current_, event);
}

void BlockRunner::give_way() {
  if (kernel_ == nullptr) return;
  gave_way_.push_back(current_);
  wait();
}

void BlockRunner::run_current(void* runner) noexcept {
  auto& self = *static_cast<BlockRunner*>(runner);
  try {
    module_abi::Work work = self.work_;
    work.thread = self.index_of(self.current_);
    self.kernel_->run(work);
  } catch (...) {
    if (!self.unwinding_) self.failure_ = std::current_exception();
  }
  self.current_ended_ = true;
}

module_abi::Index BlockRunner::index_of(std::uint32_t thread) const {
  const module_abi::Index size = work_.block_size;
  return {thread % size.x, thread / size.x % size.y, thread / size.x / size.y};
}

void BlockRunner::resume_all(std::vector<std::uint32_t>& threads) {
  resuming_.swap(threads);
  threads.clear();
  for (const std::uint32_t thread : resuming_) switch_to(thread);
}

void BlockRunner::require_fibre() const {
  if (kernel_ == nullptr) {
    throw KernelFailure{
        "it reaches a barrier or a warp operation through a function pointer that the CPU device did not "
        "foresee. "
        "Call __syncwarp() at the start of the kernel."};
  }
}

void BlockRunner::switch_to(std::uint32_t thread) {
  Fibre*& fibre = threads_[thread].fibre;
  if (fibre == nullptr) {
    if (idle_.empty()) idle_.push_back(&fibres_.emplace_back(stacks_.add(), run_current, this));
    fibre = idle_.back();
    idle_.pop_back();
  }
  current_ = thread;
  current_ended_ = false;
  fibre->resume();
  if (!current_ended_) return;

  idle_.push_back(std::exchange(fibre, nullptr));
  if (unwinding_) return;
  if (failure_) std::rethrow_exception(failure_);
  retire(thread);
}

void BlockRunner::wait() {
  threads_[current_].fibre->suspend();
  if (unwinding_) throw Unwind{};
}

// The others may have been waiting for this thread alone.
void BlockRunner::retire(std::uint32_t thread) {
  --alive_;
  open_barrier_if_full();

  const std::uint32_t warp = thread / warp_size;
  warps_[warp].alive &= ~(1U << thread % warp_size);
  for_each_lane(warps_[warp].waiting, [&](std::uint32_t lane) {
    exchange_if_complete(warp, threads_[warp * warp_size + lane].mask);
  });
}

void BlockRunner::open_barrier_if_full() {
  if (at_barrier_.size() != alive_) return;
  // lanes_may_share() counts on threads that run in rising order.
  if (!std::ranges::is_sorted(at_barrier_)) std::ranges::sort(at_barrier_);
  for (const std::uint32_t thread : at_barrier_) {
    threads_[thread].received.value = votes_;
    ready_.push_back(thread);
  }
  at_barrier_.clear();
  votes_ = 0;
}

void BlockRunner::exchange_if_complete(std::uint32_t warp, std::uint32_t mask) {
  const std::uint32_t members = mask & warps_[warp].alive;
  if ((members & ~warps_[warp].waiting) != 0) return;

  const std::uint32_t first = warp * warp_size;
  std::uint32_t agreeing = 0;
  std::uint32_t ballot = 0;
  for_each_lane(members, [&](std::uint32_t lane) {
    const Thread& member = threads_[first + lane];
    if ((member.mask & warps_[warp].alive) == members) agreeing |= 1U << lane;
    if (member.value != 0) ballot |= 1U << lane;
  });
  // Some are still in an earlier operation, with other lanes.
  if (agreeing != members) return;

  for_each_lane(members, [&](std::uint32_t lane) {
    Thread& member = threads_[first + lane];
    const bool source_is_here = (members >> member.source_lane & 1) != 0;
    member.received = {source_is_here ? threads_[first + member.source_lane].value : 0, ballot};
    ready_.push_back(first + lane);
  });
  warps_[warp].waiting &= ~members;
}

// A barrier alone always opens, so some warp is stuck.
KernelFailure BlockRunner::deadlock() const {
  const auto warp = std::ranges::find_if(warps_, [](const Warp& each) { return each.waiting != 0; });
  const auto thread =
      static_cast<std::uint32_t>((warp - warps_.begin()) * warp_size + std::countr_zero(warp->waiting));
  return {
      fmt::format("deadlock: {} waits in a warp operation with the mask {:#010x}, while lanes in that mask "
                  "wait at a barrier or "
                  "with another mask. Every lane in the mask must make the same call, or have returned.",
                  describe_position(work_.block, index_of(thread)), threads_[thread].mask)};
}

void BlockRunner::unwind_all() {
  unwinding_ = true;
  for (std::uint32_t thread = 0; thread < threads_.size(); ++thread) {
    if (threads_[thread].fibre != nullptr) switch_to(thread);
  }
  unwinding_ = false;
}

}  // namespace abreast::detail::cpu
