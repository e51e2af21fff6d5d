#include "gate/gate.hpp"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <utility>

#include "program/cost_model.hpp"

namespace abreast::detail::gate {
namespace {

template <class Counts>
auto& of(Counts& counts, Reason reason) {
  return counts[static_cast<std::size_t>(reason)];
}

// A new thread takes the mask of its maker, and the program's signals are for its own threads.
class [[nodiscard]] SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace

Gate::Gate(const Driver& driver, Tally& tally, bool (*sees_all_calls)())
    : driver_(driver), sees_all_calls_(sees_all_calls), held_(driver), tally_(tally), known_(driver) {}

Gate::~Gate() {
  {
    const std::lock_guard lock(mutex_);
    held_.issue_all();
    is_ending_ = true;
  }
  wake_.notify_one();
  if (worker_.joinable()) worker_.join();
}

Gate::Verdict Gate::try_to_hold(const Call& call) {
  const std::lock_guard lock(mutex_);
  const auto* launch = std::get_if<LaunchCall>(&call.what);
  const bool can_be_learnt = launch != nullptr || std::holds_alternative<BlockShapeCall>(call.what);
  const auto pass = [&](Reason reason) {
    if (launch != nullptr) ++of(tally_.passed_launches, reason);
    return can_be_learnt && reason == Reason::first_of_its_kind ? Verdict::to_be_learnt : Verdict::passed;
  };
  if (call.stream == CU_STREAM_PER_THREAD) return pass(Reason::thread_stream);
  if (const std::optional<Reason> reason = reason_to_pass()) return pass(*reason);

  CUcontext context = nullptr;
  driver_.cuCtxGetCurrent(&context);
  const Known::Places* places = known_.accepts(call, context);
  if (places == nullptr)
    return pass(launch != nullptr && known_.is_special(*launch, context) ? Reason::special_launch
                                                                         : Reason::first_of_its_kind);

  if (held_.is_full()) wait_for_held("a full queue");
  held_.add(call, context, *places);
  if (launch != nullptr) ++tally_.held_launches;
  if (++calls_in_trial_ == costs::calls_in_a_trial) judge_trial();
  return Verdict::held;
}

std::optional<Reason> Gate::reason_to_pass() {
  for (std::size_t reason = reasons; reason-- != 0;) {
    if (aside_[reason] != 0) return static_cast<Reason>(reason);
  }
  if (calls_aside_ != 0) {
    --calls_aside_;
    return Reason::no_gain;
  }
  if (is_awake_) return std::nullopt;
  count_toward_waking();
  return Reason::sparse;
}

void Gate::count_toward_waking() {
  if (++calls_while_asleep_ % costs::calls_that_wake != 0) return;
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(counted_from_, now) > costs::time_that_wakes) return;
  if (!worker_.joinable()) {
    try {
      const SignalsBlocked blocked;
      worker_ = std::thread([this] { work(); });
    } catch (const std::system_error&) {
      of(aside_, Reason::one_core) = 1;
      return;
    }
  }
  is_awake_ = true;
  wake_.notify_one();
}

// Where the program soon waits for what it has queued, the driver's time has only moved. On a busy host the
// second thread is late, which shows as waiting too.
void Gate::judge_trial() {
  calls_in_trial_ = 0;
  tally_.driver_ns = held_.driver_ns();
  const std::uint64_t waited = tally_.waited_ns - std::exchange(waited_before_ns_, tally_.waited_ns);
  const std::uint64_t driver = tally_.driver_ns - std::exchange(driver_before_ns_, tally_.driver_ns);
  if (static_cast<double>(waited) <= costs::most_time_waited * static_cast<double>(driver)) {
    next_calls_aside_ = costs::first_calls_aside;
    return;
  }
  calls_aside_ = next_calls_aside_;
  next_calls_aside_ = std::min(costs::growth_of_a_pause * next_calls_aside_, costs::most_calls_aside);
}

void Gate::learn(const Call& call) {
  // It takes the dynamic linker's lock, under which a library's constructor may be calling the driver.
  const bool sees_all_calls = sees_all_calls_();
  const std::lock_guard lock(mutex_);
  if (!sees_all_calls) of(aside_, Reason::unseen_calls) = 1;
  if (known_.is_full()) {
    held_.issue_all();
    known_.forget(calls::Changes::kernel, nullptr);
  }
  CUcontext context = nullptr;
  driver_.cuCtxGetCurrent(&context);
  if (const auto* launch = std::get_if<LaunchCall>(&call.what)) known_.learn(*launch, context);
  if (const auto* shape = std::get_if<BlockShapeCall>(&call.what)) known_.learn(*shape, context);
}

CUresult Gate::let_go(std::string_view name) {
  if (!held_.is_empty()) {
    const std::lock_guard lock(mutex_);
    wait_for_held(name);
  }
  return take_failure();
}

void Gate::wait_for_held(std::string_view name) {
  if (held_.is_empty()) return;
  const Clock::time_point start = Clock::now();
  held_.issue_all();
  tally_.waited_ns += static_cast<std::uint64_t>((Clock::now() - start).count());
  tally_.driver_ns = held_.driver_ns();
  tally_.count_wait(name);
}

// Most such failures are an earlier kernel's fault, which every later call reports too.
CUresult Gate::take_failure() {
  const CUresult failure = held_.take_failure();
  if (failure != CUDA_SUCCESS) step_aside(Reason::late_failure);
  return failure;
}

CUresult Gate::prepare_for(std::string_view name, calls::Changes changes, void* first_argument) {
  if (changes == calls::Changes::nothing) return let_go(name);
  {
    const std::lock_guard lock(mutex_);
    wait_for_held(name);
    forget(changes, first_argument);
  }
  return CUDA_SUCCESS;  // a failure is kept for a later call, since few check what a destructor returns
}

void Gate::forget(calls::Changes changes, void* object) {
  using enum calls::Changes;
  known_.forget(changes, object);
  if (changes == everything) attributes_.clear();
  int& captures = of(aside_, Reason::in_a_capture);
  captures = std::max(0, captures + static_cast<int>(changes == begins_a_capture) -
                             static_cast<int>(changes == ends_a_capture));
}

bool Gate::has_attribute(void* kernel, int attribute, int value, int device) {
  const std::lock_guard lock(mutex_);
  const auto found = attributes_.find({kernel, attribute, device});
  return found != attributes_.end() && found->second == value;
}

void Gate::note_attribute(void* kernel, int attribute, int value, int device) {
  const std::lock_guard lock(mutex_);
  attributes_[{kernel, attribute, device}] = value;
}

void Gate::note_event(CUevent event, unsigned flags) {
  CUcontext context = nullptr;
  driver_.cuCtxGetCurrent(&context);
  const std::lock_guard lock(mutex_);
  known_.learn(event, flags, context);
}

void Gate::count_passed(Reason reason) {
  const std::lock_guard lock(mutex_);
  ++of(tally_.passed_launches, reason);
}

void Gate::step_aside(Reason reason) {
  const std::lock_guard lock(mutex_);
  ++of(aside_, reason);
  held_.issue_all();
  tally_.driver_ns = held_.driver_ns();
}

void Gate::step_back(Reason reason) {
  const std::lock_guard lock(mutex_);
  of(aside_, reason) = std::max(0, of(aside_, reason) - 1);
}

void Gate::work() {
  pthread_setname_np(pthread_self(), "abreast_gate");
  Clock::time_point idle_since = Clock::now();
  for (Backoff backoff;; backoff.pause()) {
    bool has_issued = false;
    while (held_.issue_one()) has_issued = true;
    const Clock::time_point now = Clock::now();
    if (has_issued) idle_since = now;
    if (now - idle_since < costs::gate_stays_awake) continue;

    std::unique_lock lock(mutex_);
    is_awake_ = !held_.is_empty();
    wake_.wait(lock, [&] { return is_awake_ || is_ending_; });
    if (is_ending_) return;
    idle_since = Clock::now();
  }
}

}  // namespace abreast::detail::gate
