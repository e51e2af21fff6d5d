#include "gate/gate.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

namespace abreast::detail::gate {

Gate::Gate(const Driver& table, Tally& tally, Surroundings surroundings)
    : driver(table), tally_(tally), surroundings_(surroundings) {}

Gate::~Gate() {
  close();
  {
    const std::lock_guard lock(lock_);
    is_ending_ = is_awake_ = true;
  }
  is_awake_.notify_one();
  if (worker_.joinable()) worker_.join();
}

Gate::Verdict Gate::try_to_hold(const Call& call) {
  const auto* launch = std::get_if<LaunchCall>(&call.what);
  const auto pass = [&](Reason reason) {
    if (launch != nullptr) count_passed(reason);
    return reason == Reason::first_of_its_kind && is<LaunchCall, BlockShapeCall>(call.what)
               ? Verdict::to_be_learnt
               : Verdict::passed;
  };
  if (const std::optional<Reason> reason = reason_to_pass()) return pass(*reason);
  CUcontext context = nullptr;
  driver.cuCtxGetCurrent(&context);

  const std::lock_guard lock(lock_);
  // One thread's full queue would hold up another's GPU, whose NCCL kernel may be what that queue waits for.
  if (!first_user_ && context != nullptr) first_user_ = {std::this_thread::get_id(), context};
  if (context != nullptr && first_user_->second != context &&
      first_user_->first != std::this_thread::get_id())
    count_aside(Reason::threads_and_contexts, 1);
  if (const std::optional<Reason> reason = aside_for_) return pass(*reason);
  const Shape* shape = launch != nullptr ? known_.shape_of(call, context) : nullptr;
  if (launch != nullptr && shape == nullptr)
    return last_stream_ = call.stream, pass(Reason::first_of_its_kind);
  if (!is_awake_.load(std::memory_order_relaxed) && !(wakes(call, shape) && wake()))
    return pass(Reason::sparse);

  std::optional<Call> moved;
  if (call.stream == CU_STREAM_PER_THREAD) {
    moved = {call.what, thread_streams_.enter(), call.attributes};
    if (moved->stream == nullptr) return pass(Reason::special_launch);
  }
  const Call& own = moved ? *moved : call;
  if (!known_.accepts(own, context, shape))
    return pass(shape != nullptr ? Reason::special_launch : Reason::first_of_its_kind);
  hold(own, context, shape);
  return Verdict::held;
}

std::optional<Reason> Gate::reason_to_pass() {
  if (calls_to_pass_.load(std::memory_order_relaxed) <= 0) return aside_for_;
  --calls_to_pass_;
  return paused_for_;
}

// Two narrow kernels in a row may be long and independent, however slowly they come.
bool Gate::wakes(const Call& call, const Shape* shape) {
  if (shape != nullptr && std::exchange(last_stream_, call.stream) == call.stream &&
      shape->kernel != nullptr && shape->kernel->may_overlap) {
    const auto [x, y, z] = std::get<LaunchCall>(call.what).grid;
    if (Dim3(x, y, z).count() <= shape->kernel->sms) return true;
  }
  if (++calls_while_asleep_ % costs::calls_that_wake != 0) return false;
  const Clock::time_point now = Clock::now();
  return now - std::exchange(counted_from_, now) <= surroundings_.slowness * costs::time_that_wakes;
}

bool Gate::wake() {
  try {
    if (!worker_.joinable()) worker_ = start_thread("abreast_gate", [this] { work(); });
  } catch (const std::system_error&) {
    count_aside(Reason::busy_host, 1);
    return false;
  }
  is_awake_ = true;
  is_awake_.notify_one();
  return true;
}

void Gate::hold(const Call& call, CUcontext context, const Shape* shape) {
  if (!held_.add(call, context, shape)) {
    const Clock::time_point start = Clock::now();
    for (Backoff backoff; !held_.add(call, context, shape); backoff.pause())
      issuer_.issue_some(Asker::second_thread);
    note_wait("a full queue", start);
  }
  if (shape != nullptr) tally_.held_launches += 1;
}

void Gate::learn(const Call& call) {
  // It takes the dynamic linker's lock, under which a library's constructor may be calling the driver.
  const bool sees_all_calls = surroundings_.sees_all_calls();
  CUcontext context = nullptr;
  driver.cuCtxGetCurrent(&context);
  const std::lock_guard lock(lock_);
  if (!sees_all_calls) count_aside(Reason::unseen_calls, 1);
  if (known_.is_full()) forget(calls::Changes::everything, nullptr);
  if (is<LaunchCall>(call.what)) known_.learn_launch(call, context);
  if (const auto* shape = std::get_if<BlockShapeCall>(&call.what)) known_.learn(*shape, context);
}

void Gate::let_go(std::string_view name, const calls::Function& function) {
  using enum calls::Kind;
  const bool waits = function.kind == host_waits ||
                     (!function.is_async && (function.kind == download || function.kind == copy));
  if (held_.released() < held_.end()) {
    const Clock::time_point start = Clock::now();
    issuer_.issue_all(waits ? Asker::waiting_program : Asker::program);
    const std::lock_guard lock(lock_);
    note_wait(name, start);
  }
  thread_streams_.leave();
  if (!waits && function.kind != query_event && function.kind != query_stream) issuer_.note_passed_work();
}

// A copy engine is quicker where the GPU is idle, and a graph that has only just been launched shows that it
// is not.
std::optional<CUresult> Gate::download(const Call& call, bool is_async, std::uint64_t graphed_before) {
  const auto* copy = std::get_if<CopyCall>(&call.what);
  if (copy == nullptr || copy->bytes > costs::most_downloaded_by_a_kernel ||
      tally_.graphed_launches == graphed_before)
    return std::nullopt;
  CUcontext context = nullptr;
  driver.cuCtxGetCurrent(&context);
  // A download to the host's own memory always waits.
  if (const std::lock_guard lock(lock_);
      aside_for_.load() || !known_.is_a_download(*copy, context, !is_async))
    return std::nullopt;
  return issuer_.download(
      {reinterpret_cast<void*>(copy->to), reinterpret_cast<void*>(copy->from), copy->bytes}, call.stream,
      context);
}

void Gate::note_wait(std::string_view name, Clock::time_point start) {
  tally_.waited_ns += static_cast<std::uint64_t>((Clock::now() - start).count());
  tally_.count_wait(name);
  pause(Reason::no_gain, trials_.judge_after_a_wait());
}

void Gate::pause(Reason reason, std::uint64_t calls) {
  if (std::cmp_less_equal(calls, std::max<std::int64_t>(0, calls_to_pass_))) return;
  paused_for_ = reason;
  calls_to_pass_ = static_cast<std::int64_t>(calls);
}

// Most such failures are an earlier kernel's fault, which every later call reports too.
CUresult Gate::take_failure() {
  const CUresult failure = issuer_.take_failure();
  if (failure != CUDA_SUCCESS) step_aside(Reason::late_failure);
  return failure;
}

CUresult Gate::prepare_for(std::string_view name, const calls::Function& function, void* first_argument) {
  let_go(name, function);
  if (function.changes == calls::Changes::nothing) return take_failure();
  const std::lock_guard lock(lock_);
  forget(function.changes, first_argument);
  if (function.kind == calls::Kind::load_code) code.forget(first_argument);
  return CUDA_SUCCESS;  // a failure is kept for a later call, since few check what a destructor returns
}

void Gate::forget(calls::Changes changes, void* object) {
  using enum calls::Changes;
  issuer_.issue_all(Asker::program);
  issuer_.forget(changes, object);
  known_.forget(changes, object);
  // It may need a lock that the program lets go of only while it launches, as CuPy does with the GIL.
  if (changes == queues_a_host_function)
    pause(Reason::behind_a_host_function, costs::calls_behind_a_host_function);
  if (changes == everything) attributes_.clear();
  if (changes == begins_a_capture || changes == ends_a_capture)
    count_aside(Reason::in_a_capture, changes == begins_a_capture ? 1 : -1);
}

bool Gate::has_attribute(void* kernel, int attribute, int value, int device) {
  const std::lock_guard lock(lock_);
  const auto found = attributes_.find({kernel, attribute, device});
  return found != attributes_.end() && found->second == value;
}

void Gate::note_attribute(void* kernel, int attribute, int value, int device) {
  const std::lock_guard lock(lock_);
  attributes_[{kernel, attribute, device}] = value;
}

void Gate::note_event(CUevent event, unsigned flags) {
  CUcontext context = nullptr;
  driver.cuCtxGetCurrent(&context);
  const std::lock_guard lock(lock_);
  known_.learn(event, flags, context);
}

std::uint64_t Gate::promise_code(void* handle) {
  const std::uint64_t number = code.number_of(handle);
  const std::lock_guard lock(lock_);
  known_.look_for_ptx();
  return number;
}

void Gate::offer_code(std::uint64_t number, std::string_view bytes) {
  code.offer(number, bytes);
  const std::lock_guard lock(lock_);
  known_.look_for_ptx();
}

// The last of the reasons is the one that is given.
void Gate::count_aside(Reason reason, int change) {
  int& count = aside_[static_cast<std::size_t>(reason)];
  count = std::max(0, count + change);
  std::optional<Reason> given;
  for (std::size_t each = 0; each < reasons; ++each) {
    if (aside_[each] != 0) given = static_cast<Reason>(each);
  }
  aside_for_ = given;
}

void Gate::step_aside(Reason reason) {
  const std::lock_guard lock(lock_);
  count_aside(reason, 1);
  issuer_.issue_all(Asker::program);
}

void Gate::step_back(Reason reason) {
  const std::lock_guard lock(lock_);
  count_aside(reason, -1);
}

void Gate::close() {
  step_aside(Reason::sparse);
  issuer_.stop_studies();
}

void Gate::work() {
  for (is_awake_.wait(false); !is_ending_; is_awake_.wait(false)) {
    issue_until_idle();
    const std::lock_guard lock(lock_);
    is_awake_ = is_ending_ || held_.released() < held_.end();
  }
}

void Gate::issue_until_idle() {
  std::uint64_t added = 0;
  std::uint64_t issued = 0;
  Clock::time_point now = Clock::now();
  Clock::time_point last_came = now;
  Clock::time_point first_came = now;
  Clock::time_point judged = now;
  surroundings_.share_of_a_core(costs::time_to_judge_the_host);
  const int slowness = surroundings_.slowness;
  for (Backoff backoff; !is_ending_;) {
    for (const Clock::time_point next = now + costs::time_between_looks; (now = Clock::now()) < next;)
      backoff.pause();
    if (const std::uint64_t latest = tally_.issued_calls;
        std::exchange(issued, latest) != latest || issued >= added)
      first_came = now;
    if (const std::uint64_t latest = held_.added(); std::exchange(added, latest) != latest) last_came = now;

    const auto waiting = static_cast<std::int64_t>(added - issued);
    if (waiting <= 0) {
      if (now - last_came > slowness * costs::gate_stays_awake) return;
    } else if (now - first_came > waiting * slowness * costs::drivers_pace ||
               now - last_came > slowness * costs::longest_silence) {
      issuer_.issue_some(Asker::silence);
    } else if (std::cmp_greater_equal(waiting, issuer_.calls_to_gather())) {
      issuer_.issue_some(Asker::second_thread);
    }

    if (now - judged < costs::time_to_judge_the_host) continue;
    if (surroundings_.share_of_a_core(now - std::exchange(judged, now)) >= costs::least_time_on_a_core)
      continue;
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (lock) pause(Reason::busy_host, trials_.judge_a_busy_host());
  }
}

}  // namespace abreast::detail::gate
