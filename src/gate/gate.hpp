#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>

#include "gate/held_calls.hpp"
#include "gate/known.hpp"
#include "gate/tally.hpp"
#include "program/cost_model.hpp"

namespace abreast::detail::gate {

/// Stands between a program and the driver, and has a second thread make the calls that only queue work. The
/// driver gets the same calls in the same order. That thread spins whenever any are held, so none is held for
/// longer than the driver takes over those before it. Thread-safe.
class Gate {
 public:
  /// `sees_all_calls` is asked whenever a kernel is new, since that may mean a new library.
  Gate(const Driver& driver, Tally& tally, bool (*sees_all_calls)());
  ~Gate();
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  /// Holds the call, or else has `make` make it after all held ones.
  template <class Make>
  CUresult submit(const Call& call, std::string_view name, const Make& make) {
    const Verdict verdict = try_to_hold(call);
    if (verdict == Verdict::held) return CUDA_SUCCESS;
    CUresult status = let_go(name);
    if (status == CUDA_SUCCESS) status = make();
    if (status == CUDA_SUCCESS && verdict == Verdict::to_be_learnt) learn(call);
    return status;
  }

  /// Comes before any other call that is not harmless. If a held call has failed, it gives that failure,
  /// which the program is to get in place of this call's result.
  CUresult prepare_for(std::string_view name, calls::Changes changes, void* first_argument);

  /// Libraries set a kernel's attributes before each launch, mostly to what they were.
  bool has_attribute(void* kernel, int attribute, int value, int device);
  void note_attribute(void* kernel, int attribute, int value, int device);
  void note_event(CUevent event, unsigned flags);
  void count_passed(Reason reason);

  /// Nothing is held until as many calls of `step_back` with that reason.
  void step_aside(Reason reason);
  void step_back(Reason reason);

 private:
  using Clock = std::chrono::steady_clock;
  enum class Verdict : std::uint8_t { held, passed, to_be_learnt };

  Verdict try_to_hold(const Call& call);
  std::optional<Reason> reason_to_pass();
  void count_toward_waking();
  void judge_trial();
  void learn(const Call& call);
  CUresult let_go(std::string_view name);
  void wait_for_held(std::string_view name);
  CUresult take_failure();
  void forget(calls::Changes changes, void* object);
  void work();

  const Driver& driver_;
  bool (*sees_all_calls_)();
  HeldCalls held_;

  std::mutex mutex_;  // for the rest, and for adding
  Tally& tally_;
  Known known_;
  std::map<std::tuple<void*, int, int>, int> attributes_;
  std::array<int, reasons> aside_{};

  std::uint64_t calls_in_trial_ = 0;
  std::uint64_t calls_aside_ = 0;
  std::uint64_t next_calls_aside_ = costs::first_calls_aside;
  std::uint64_t waited_before_ns_ = 0;
  std::uint64_t driver_before_ns_ = 0;

  std::uint32_t calls_while_asleep_ = 0;
  Clock::time_point counted_from_;
  bool is_awake_ = false;
  bool is_ending_ = false;
  std::condition_variable wake_;
  std::thread worker_;
};

}  // namespace abreast::detail::gate
