#include "watch/watch.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <array>
#include <mutex>
#include <utility>

#include "watch/replays.hpp"

namespace abreast::detail::watch {
namespace {

// CUPTI may call back after its watch has gone, and at exit, so this is never destroyed.
std::mutex& active_mutex = *new std::mutex;
Watch* active = nullptr;

thread_local bool is_decoding = false;  // which makes calls of its own

CUcontext context_of(const Driver& driver, Device& device) {
  CUcontext context = nullptr;
  device.call([&](Stream) { driver.cuCtxGetCurrent(&context); }, nullptr);
  return context;
}

// It works only while the thread that called backward() waits.
bool is_pytorchs_backward_thread() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return std::string_view(name.data()).starts_with("pt_autograd");
}

bool queues_nothing(calls::Kind kind) {
  using enum calls::Kind;
  return kind == harmless || kind == query_event || kind == query_stream || kind == host_waits;
}

}  // namespace

Watch::Watch(const Cupti& cupti, const Driver& driver, Device& device, calls::Uploads uploads)
    : decoder_(driver, device, context_of(driver, device), uploads) {
  const auto replays = std::make_shared<Replays>(driver, device);
  ends_replays_ = std::shared_ptr<const void>(nullptr, [replays](const void*) { replays->end(); });
  call_ = {&device, replays};
  subscription_.emplace(cupti, Subscription::User::watch, after_call);
  const std::lock_guard lock(active_mutex);
  if (active != nullptr) throw StateError("cannot be watched while another call is. Call it again later");
  active = this;
  this_thread_scope().watched = &call_;
}

void Watch::stop() {
  if (this_thread_scope().watched == &call_) this_thread_scope().watched = nullptr;
  {
    const std::lock_guard lock(active_mutex);
    if (active == this) active = nullptr;
  }
  subscription_.reset();
}

Sighting Watch::finish(std::vector<Input> inputs) {
  stop();
  if (call_.has_other_tasks) {
    decoder_.refuse(
        "submits a host task, a callback, a plan, a copy with the host, or work on an array from asarray. Do "
        "that "
        "outside it, or record it all with ab.record");
  }
  if (call_.has_waited) decoder_.refuse("waits for abreast's tasks. Wait outside the function");
  return {std::move(decoder_).finish(), std::move(inputs), std::move(ends_replays_)};
}

// At its end a call's parameters are still there, and it is known to have worked.
void Watch::after_call(const CUpti_CallbackData& call) {
  if (is_decoding || *static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
  const std::lock_guard lock(active_mutex);
  if (active == nullptr) return;
  is_decoding = true;
  try {
    active->take(call);
  } catch (const std::exception& error) {
    active->decoder_.refuse(fmt::format("could not be watched: {}", error.what()));
  }
  is_decoding = false;
  active->is_refused_ = active->decoder_.is_refused();
  active->operations_ = active->decoder_.operations();
}

void Watch::take(const CUpti_CallbackData& call) {
  const bool is_ours = std::this_thread::get_id() == thread_;
  // The engine may still be issuing tasks from before the call.
  if (is_ours ? call_.is_paused : this_thread_scope().is_the_engines) return;
  if (is_ours || is_pytorchs_backward_thread())
    return decoder_.add(call.functionName, call.functionParams, call.context);
  if (queues_nothing(calls::function_named(call.functionName).kind)) return;
  decoder_.refuse(
      "ran while another thread used the GPU, and that work may or may not be part of it. Keep other threads "
      "off the "
      "GPU during its first calls");
}

}  // namespace abreast::detail::watch
