#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "compile/assembler.hpp"
#include "gate/seen_kernel.hpp"

namespace abreast::detail::gate {

inline constexpr std::string_view no_ptx = "has no PTX for the code that runs";

/// An assembler that can be told not to keep its caller waiting.
class PatientAssembler : public OtherAssembler {
 public:
  std::atomic<bool> must_give_up = false;
};

/// Reads and rewrites kernels' PTX on a thread of its own, which never calls the driver.
class Studies {
 public:
  explicit Studies(PatientAssembler& assembler) : assembler_(assembler) {}
  ~Studies() { drop_all(); }
  Studies(const Studies&) = delete;
  Studies& operator=(const Studies&) = delete;

  // What these are given must last until they have finished, or until `drop_all`.
  std::future<Study> study(const SeenKernel& kernel);
  std::future<SeenKernel::Twin> compile_twin(const SeenKernel& kernel, Target target);
  std::future<std::string> compile(const Fusion& fusion, Target target);
  /// Empty where it does not assemble.
  std::future<std::string> assemble(std::string ptx, Target target);

  /// Returns when its thread has ended. Unfinished futures get an error.
  void drop_all();

 private:
  template <class Job>
  auto add(Job job, bool is_quick);
  void work();

  PatientAssembler& assembler_;
  std::mutex mutex_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool is_working_ = false;
  std::thread thread_;
};

template <class Result>
bool is_ready(const std::future<Result>& future) {
  return future.valid() && future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace abreast::detail::gate
