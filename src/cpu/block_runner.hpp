#pragma once

#include <cstdint>
#include <deque>
#include <exception>
#include <string>
#include <vector>

#include "cpu/fibre.hpp"
#include "cpu/lockstep.hpp"
#include "cpu/module_abi.hpp"
#include "cpu/stacks.hpp"

namespace abreast::detail::cpu {

/// Ends a kernel. The text completes "<kernel>: ...".
struct KernelFailure {
  std::string reason;
};

/// "thread (1, 0, 0) of block (2, 0, 0)"
std::string describe_position(module_abi::Index block, module_abi::Index thread);

/// Runs a block whose threads wait for each other, by turns. A thread holds a fibre from its start to its
/// end, and fibres are kept for the next block.
class BlockRunner {
 public:
  static BlockRunner& of_this_thread();

  /// Runs `work.block`. Throws KernelFailure, after which the runner can be used again. The last argument is
  /// Lockstep's.
  void run(const module_abi::KernelEntry& kernel, const module_abi::Work& work,
           std::atomic<bool>& waits_within_warps);

  /// For the running thread. Threads that have returned are not waited for.
  unsigned barrier(bool vote);
  module_abi::Exchange exchange(std::uint32_t mask, std::uint64_t value, std::uint32_t source_lane);
  unsigned step(const module_abi::Event& event);
  void give_way();

 private:
  struct Thread {
    Fibre* fibre = nullptr;  // null before it starts and after it ends
    std::uint32_t mask = 0;  // this and the next two are its offer in a warp operation
    std::uint32_t source_lane = 0;
    std::uint64_t value = 0;
    module_abi::Exchange received{};
  };

  struct Warp {
    std::uint32_t alive = 0;
    std::uint32_t waiting = 0;  // in a warp operation
  };

  static void run_current(void* runner) noexcept;
  module_abi::Index index_of(std::uint32_t thread) const;
  void resume_all(std::vector<std::uint32_t>& threads);
  void require_fibre() const;
  void switch_to(std::uint32_t thread);
  void wait();
  void retire(std::uint32_t thread);
  void open_barrier_if_full();
  void exchange_if_complete(std::uint32_t warp, std::uint32_t mask);
  KernelFailure deadlock() const;
  void unwind_all();

  Stacks stacks_;
  std::deque<Fibre> fibres_;
  std::vector<Fibre*> idle_;

  const module_abi::KernelEntry* kernel_ = nullptr;  // null between blocks
  module_abi::Work work_{};
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<std::uint32_t> ready_;
  std::vector<std::uint32_t> gave_way_;
  std::vector<std::uint32_t> resuming_;
  std::vector<std::uint32_t> at_barrier_;
  Lockstep lockstep_;
  std::uint32_t current_ = 0;
  std::uint32_t alive_ = 0;
  unsigned votes_ = 0;
  bool current_ended_ = false;
  bool unwinding_ = false;
  std::exception_ptr failure_;
};

}  // namespace abreast::detail::cpu
