#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>

namespace abreast::detail::cpu {

/// A second stack for the thread that made it, which only that thread may use.
class Fibre {
 public:
  /// Must not throw.
  using Job = void (*)(void* argument) noexcept;

  /// Throws OutOfMemory.
  Fibre(Job job, void* argument);
  /// The job must not be suspended.
  ~Fibre();
  Fibre(const Fibre&) = delete;
  Fibre& operator=(const Fibre&) = delete;

  /// Runs the job until it suspends or returns. One that has returned starts again.
  void resume();
  /// Called by the job. Goes back to the caller of resume().
  void suspend();

 private:
  static void enter(boost::context::detail::transfer_t from);

  Job job_;
  void* argument_;
  std::byte* mapping_;
  bool guard_is_a_mapping_ = false;
  boost::context::detail::fcontext_t other_side_;  // the fibre while it is suspended, else its caller
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_size_ = 0;
};

}  // namespace abreast::detail::cpu
