#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdint>
#include <span>

namespace abreast::detail::cpu {

/// Runs a job on a stack of its own. Only the thread that made it may use it.
class Fibre {
 public:
  /// Must not throw.
  using Job = void (*)(void* argument) noexcept;

  /// `stack` must outlive it.
  Fibre(std::span<std::byte> stack, Job job, void* argument);
  /// The job must not be suspended.
  ~Fibre();
  Fibre(const Fibre&) = delete;
  Fibre& operator=(const Fibre&) = delete;

  /// Runs the job until it suspends or returns. One that has returned starts again.
  void resume();
  /// Called by the job. Goes back to the caller of resume().
  void suspend();

  bool has_on_stack(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(stack_.data()) <
           stack_.size();
  }

 private:
  static void enter(boost::context::detail::transfer_t from);

  std::span<std::byte> stack_;
  Job job_;
  void* argument_;
  boost::context::detail::fcontext_t other_side_;  // the fibre while it is suspended, else its caller
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_size_ = 0;
};

}  // namespace abreast::detail::cpu
