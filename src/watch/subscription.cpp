#include "watch/subscription.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "abreast/error.hpp"
#include "system/gate_interface.hpp"

namespace abreast::detail::watch {
namespace {

using User = Subscription::User;

// Under `abreast run`, another thread would make the calls.
void tell_the_gate(bool is_watched) {
  if (const GateInterface* gate = find_gate()) gate->set_watched(is_watched);
}

struct Subscriber {
  std::size_t& count(User user) { return counts[static_cast<std::size_t>(user)]; }
  std::atomic<Subscription::Handler>& handler(User user) { return handlers[static_cast<std::size_t>(user)]; }

  void leave() {
    if (handle != nullptr) cupti->unsubscribe(std::exchange(handle, nullptr));
  }

  std::mutex mutex;
  const Cupti* cupti = nullptr;
  CUpti_SubscriberHandle handle = nullptr;
  std::size_t profilers_starting = 0;
  std::array<std::size_t, 2> counts{};
  std::array<std::atomic<Subscription::Handler>, 2> handlers{};
};

// CUPTI may call back at exit, so this is never destroyed.
Subscriber& subscriber = *new Subscriber;

void on_call(void* /*data*/, CUpti_CallbackDomain domain, CUpti_CallbackId /*id*/, const void* data) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  const User user = call.callbackSite == CUPTI_API_ENTER ? User::lookout : User::watch;
  if (const Subscription::Handler handler = subscriber.handler(user)) handler(call);
}

void subscribe(const Cupti& cupti) {
  subscriber.cupti = &cupti;
  CUpti_SubscriberHandle handle = nullptr;
  CUptiResult status = subscriber.profilers_starting != 0 ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                                          : cupti.subscribe(&handle, on_call, nullptr);
  if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw StateError(
        "cannot be watched while a profiler has CUPTI, as torch.profiler, Nsight and abreast profile do. "
        "Start the profiler after the function's first calls");
  }
  if (status == CUPTI_SUCCESS) {
    subscriber.handle = handle;
    status = cupti.enable_domain(1, handle, CUPTI_CB_DOMAIN_DRIVER_API);
  }
  if (status == CUPTI_SUCCESS) return;
  subscriber.leave();
  throw DeviceError(fmt::format("CUPTI failed with error {}. `abreast doctor` says what it needs.",
                                static_cast<int>(status)),
                    status);
}

}  // namespace

Subscription::Subscription(const Cupti& cupti, User user, Handler handler) : user_(user) {
  const std::lock_guard lock(subscriber.mutex);
  if (subscriber.handle == nullptr) subscribe(cupti);
  tell_the_gate(true);
  ++subscriber.count(user);
  subscriber.handler(user) = handler;
}

Subscription::~Subscription() {
  const std::lock_guard lock(subscriber.mutex);
  tell_the_gate(false);
  if (--subscriber.count(user_) == 0) subscriber.handler(user_) = nullptr;
  if (subscriber.count(User::lookout) + subscriber.count(User::watch) == 0) subscriber.leave();
}

CuptiGivenUp::CuptiGivenUp() {
  const std::lock_guard lock(subscriber.mutex);
  ++subscriber.profilers_starting;
  if (subscriber.count(User::watch) == 0) subscriber.leave();
}

CuptiGivenUp::~CuptiGivenUp() {
  const std::lock_guard lock(subscriber.mutex);
  --subscriber.profilers_starting;
}

}  // namespace abreast::detail::watch
