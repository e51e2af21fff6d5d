#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "gate/issuer.hpp"
#include "gate/known.hpp"
#include "gate/thread_streams.hpp"
#include "gate/trials.hpp"

namespace abreast::detail::gate {

/// What a gate asks of its process.
struct Surroundings {
  PatientAssembler& assembler;
  /// Asked whenever a kernel is new, since that may mean a new library.
  bool (*sees_all_calls)() = [] { return true; };
  /// How much of the time since its last call the calling thread was let run.
  double (*share_of_a_core)(Clock::duration passed) = [](Clock::duration) { return 1.0; };
  /// Stretches the times that calls may take and still count as fast, for a pretended driver.
  int slowness = 1;
};

/// Stands between a program and the driver, and holds the calls that only queue work. A second thread issues
/// them when enough have gathered, or when they stop coming. Thread-safe.
class Gate {
 public:
  Gate(const Driver& table, Tally& tally, Surroundings surroundings);
  ~Gate();
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  /// Holds the call, or else has `make` make it after all held ones.
  template <class Make>
  CUresult submit(const Call& call, std::string_view name, const calls::Function& function,
                  const Make& make) {
    const Verdict verdict = function.kind != calls::Kind::download ? try_to_hold(call) : Verdict::passed;
    if (verdict == Verdict::held) return CUDA_SUCCESS;
    const std::uint64_t graphed = tally_.graphed_launches;
    let_go(name, function);
    if (const CUresult failure = take_failure(); failure != CUDA_SUCCESS) return failure;
    if (const std::optional<CUresult> status = download(call, function.is_async, graphed)) return *status;
    const CUresult status = make();
    if (status == CUDA_SUCCESS && verdict == Verdict::to_be_learnt) learn(call);
    return status;
  }

  /// Comes before any other call that is not harmless. If a held call has failed, it gives that failure,
  /// which the program is to get in place of this call's result.
  CUresult prepare_for(std::string_view name, const calls::Function& function, void* first_argument);

  /// Libraries set a kernel's attributes before each launch, mostly to what they were.
  bool has_attribute(void* kernel, int attribute, int value, int device);
  void note_attribute(void* kernel, int attribute, int value, int device);
  void note_event(CUevent event, unsigned flags);
  std::uint64_t promise_code(void* handle);
  void offer_code(std::uint64_t number, std::string_view bytes);
  void count_passed(Reason reason) { ++tally_.passed_launches[static_cast<std::size_t>(reason)]; }
  void count_native_launches(std::uint64_t more) { tally_.native_launches += more; }

  /// Nothing is held until as many calls of `step_back` with that reason.
  void step_aside(Reason reason);
  void step_back(Reason reason);
  /// Before the process exits.
  void close();

  const Driver& driver;
  LoadedCode code;

 private:
  enum class Verdict : std::uint8_t { held, passed, to_be_learnt };

  Verdict try_to_hold(const Call& call);
  std::optional<Reason> reason_to_pass();
  bool wakes(const Call& call, const Shape* shape);
  bool wake();
  void hold(const Call& call, CUcontext context, const Shape* shape);
  void learn(const Call& call);
  void let_go(std::string_view name, const calls::Function& function);
  std::optional<CUresult> download(const Call& call, bool is_async, std::uint64_t graphed_before);
  void note_wait(std::string_view name, Clock::time_point start);
  void pause(Reason reason, std::uint64_t calls);
  void count_aside(Reason reason, int change);
  CUresult take_failure();
  void forget(calls::Changes changes, void* object);
  void work();
  void issue_until_idle();

  Tally& tally_;
  Surroundings surroundings_;
  ThreadStreams thread_streams_{driver};
  HeldCalls held_;

  // Threads that pass read these without the lock.
  alignas(64) std::atomic<std::optional<Reason>> aside_for_{};
  std::atomic<Reason> paused_for_ = Reason::no_gain;
  std::atomic<std::int64_t> calls_to_pass_ = 0;
  std::atomic<bool> is_awake_ = false;
  std::atomic<bool> is_ending_ = false;

  alignas(64) SpinLock lock_;  // for the rest, and for adding
  Known known_{driver, code};
  std::map<std::tuple<void*, int, int>, int> attributes_;
  std::array<int, reasons> aside_{};
  Trials trials_{tally_};
  std::uint32_t calls_while_asleep_ = 0;
  Clock::time_point counted_from_;
  CUstream last_stream_ = nullptr;
  std::optional<std::pair<std::thread::id, CUcontext>> first_user_;

  Issuer issuer_{driver, held_, surroundings_.assembler, tally_, Credit(surroundings_.slowness)};
  std::thread worker_;
};

}  // namespace abreast::detail::gate
