#include "recorder/session.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <shared_mutex>
#include <utility>

#include "abreast/error.hpp"
#include "recorder/activities.hpp"
#include "recorder/loaded_library.hpp"

namespace abreast::detail::recorder {
namespace {

constexpr spool::Time between_flushes = 100'000'000;
constexpr std::size_t smallest_buffer = std::size_t{8} << 10;
constexpr std::size_t largest_buffer = std::size_t{2} << 20;

// By name, since a user's own variable may begin with CUDA_ too, and hold a secret.
constexpr std::array cuda_settings{
    "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_MAX_COPY_CONNECTIONS",  "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",         "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_VISIBLE_DEVICES"};

// CUPTI may call back after its session has gone, and at exit, so these are never destroyed.
std::shared_mutex& active_mutex = *new std::shared_mutex;
Session* active = nullptr;

// No exception may reach the driver.
template <class Action>
void with_session(const Action& action) noexcept {
  const std::shared_lock lock(active_mutex);
  try {
    if (active != nullptr) action(*active);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
                                     // The record is lost, and the program goes on.
  }
}

void activate(Session* session) {
  const std::lock_guard lock(active_mutex);
  active = session;
}

void check(const Cupti& cupti, CUptiResult status, std::string_view doing) {
  if (status == CUPTI_SUCCESS) return;
  if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    throw StateError(
        "CUPTI serves one profiler at a time, and another has it: torch.profiler, Nsight, compute-sanitizer, "
        "a debugger, or "
        "abreast's own. Run without that one, or give its trace to `abreast explain`.");
  const char* name = nullptr;
  cupti.result_string(status, &name);
  throw DeviceError(
      fmt::format(
          "CUPTI failed while {}: {}. It needs a GPU that it knows, and a driver at least as new as itself; "
          "`abreast doctor` shows both.",
          doing, name != nullptr ? name : "unknown error"),
      status);
}

}  // namespace

Session::Session(const Cupti& cupti, SpoolWriter& spool, CallSites& sites, Starts starts)
    : cupti_(cupti), spool_(spool), calls_(cupti, spool, sites), buffer_bytes_(smallest_buffer) {
  if (starts == Starts::with_the_process) arguments_.emplace(cupti, spool);
  check(cupti, cupti.subscribe(&subscriber_, on_call, nullptr), "starting");
  clock_.emplace(cupti);
  sem_init(&ending_, 0, 0);
  activate(this);
  try {
    start();
  } catch (...) {
    let_go();
    activate(nullptr);
    throw;
  }
}

void Session::start() {
  for (const char* name : cuda_settings) {
    if (const char* value = std::getenv(name))
      spool_.add(spool::Setting{spool_.text(name), spool_.text(value)});
  }
  check(cupti_, cupti_.set_buffers(lend_buffer, take_buffer), "taking buffers");
  for (const CUpti_ActivityKind kind : resource_kinds) {
    // Inside cuInit there is nothing to report yet, which may count as an error.
    if (cupti_.enable_and_dump(kind) != CUPTI_SUCCESS)
      check(cupti_, cupti_.enable(kind), "asking for streams");
  }
  for (const CUpti_ActivityKind kind : work_kinds)
    check(cupti_, cupti_.enable(kind), "asking for the GPU's work");
  calls_.enable(subscriber_);
  if (arguments_) arguments_->enable(subscriber_);
  spool_.add(spool::Library{spool_.text(loaded_gpu_library())});
  spool_.add(spool::Start{});
  spool_.flush();

  // The program's signals must not land on our thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
      &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
  flusher_ = std::thread([this] { flush_regularly(); });
}

Session::~Session() {
  if (!spool_.has_stopped()) stop_activities();
  sem_post(&ending_);
  flusher_.join();
  let_go();
  activate(nullptr);
  sem_destroy(&ending_);
}

void Session::stop_activities() const {
  for (const CUpti_ActivityKind kind : resource_kinds) cupti_.disable(kind);
  for (const CUpti_ActivityKind kind : work_kinds) cupti_.disable(kind);
  if (arguments_) cupti_.disable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

void Session::let_go() {
  if (subscriber_ == nullptr) return;
  stop_activities();
  cupti_.unsubscribe(std::exchange(subscriber_, nullptr));
}

CuptiClock Session::clock() {
  const std::lock_guard lock(clock_mutex_);
  return *clock_;
}

// CUPTI may hold its own locks while it gives a buffer back, so none of ours is held in a call to it.
void Session::flush(std::uint32_t flags) {
  CuptiClock corrected = clock();
  corrected.correct();
  {
    const std::lock_guard lock(clock_mutex_);
    clock_ = corrected;
  }
  cupti_.flush(flags);
}

void Session::end_spool() noexcept {
  constexpr timespec millisecond{0, 1'000'000};
  sem_post(&ending_);
  for (int waited = 0; !has_ended_ && waited < 2000; ++waited) nanosleep(&millisecond, nullptr);
}

void Session::flush_regularly() {
  const auto is_ending = [&] {
    // The driver keeps only 8,192 moves of managed memory, which a faulting kernel makes in 40 ms.
    const bool may_overflow = arguments_ && arguments_->watches_migrations();
    const spool::Time until = now() + (may_overflow ? between_flushes / 10 : between_flushes);
    const timespec deadline{until / 1'000'000'000, until % 1'000'000'000};
    return sem_clockwait(&ending_, CLOCK_MONOTONIC, &deadline) == 0;
  };
  while (!is_ending() && !spool_.has_stopped()) {
    flush(0);
    spool_.flush();
  }
  // A thread that crashed inside CUPTI may keep its flush from returning.
  spool_.flush();
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (std::size_t dropped = 0; cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0)
    spool_.note(fmt::format("lost {} of CUPTI's records, so a gap may be missing work.", dropped));
  spool_.add(spool::End{});
  spool_.flush();
  if (spool_.has_stopped()) let_go();
  has_ended_ = true;
}

void Session::on_call(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  with_session([&](Session& session) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    session.calls_.on_call(domain, id, call);
    if (session.arguments_ && domain == CUPTI_CB_DOMAIN_DRIVER_API) session.arguments_->on_call(id, call);
  });
}

// CUPTI keeps a buffer until all its work has ended, so a kill loses the one that is filling. Each is sized
// to fill in about the time between flushes.
void Session::lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = smallest_buffer;
  with_session([&](Session& session) {
    const spool::Time lasted = now() - session.last_lent_.exchange(now());
    const std::size_t last = session.buffer_bytes_;
    session.buffer_bytes_ = *size = std::clamp(lasted < between_flushes / 4   ? last * 4
                                               : lasted > 2 * between_flushes ? last / 4
                                                                              : last,
                                               smallest_buffer, largest_buffer);
  });
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void Session::take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t used) {
  with_session([&](Session& session) {
    add_activities(session.cupti_, {buffer, used}, session.spool_, session.clock());
  });
  std::free(buffer);
}

}  // namespace abreast::detail::recorder
