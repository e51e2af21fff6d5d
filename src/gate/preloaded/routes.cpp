#include "gate/preloaded/routes.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <map>
#include <string>

#include "gate/preloaded/process.hpp"
#include "gate/preloaded/stubs.hpp"

namespace abreast::detail::gate {
namespace {

std::array<std::atomic<const Route*>, all_stubs> routes{};
std::mutex handing_out;

// The library is always loaded at the start, so its thread's variables need no look-up.
__attribute__((tls_model("initial-exec"))) thread_local const Route* taken = nullptr;
__attribute__((tls_model("initial-exec"))) thread_local CUresult failure = CUDA_SUCCESS;

CUresult give_failure() { return failure; }
CUresult give_not_found() { return CUDA_ERROR_NOT_FOUND; }

// `symbol` is kept.
const Route* make_route(std::string_view symbol, void* real) {
  if (real == nullptr)
    return new Route{
        symbol, {calls::Kind::harmless, calls::Changes::nothing}, reinterpret_cast<void*>(give_not_found)};
  return new Route{symbol.substr(0, symbol.find('_')), calls::function_named(symbol), real,
                   handler_for(symbol)};
}

const Route& route_of(std::uint32_t stub) {
  const Route* route = routes[stub].load(std::memory_order_acquire);
  if (route == nullptr)
    routes[stub] = route = make_route(exported_name(stub), real_function(exported_name(stub)));
  return *route;
}

bool looks_like_the_drivers(const char* name) {
  return name != nullptr && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

void* look_up(void* handle, const char* name) {
  void* const found = real_dlsym()(handle, name);
  return is_in_the_driver(found) ? stub_for(name, found) : found;
}

}  // namespace

const Route& route_taken() { return *taken; }

CUresult prepare_for(const Route& route, void* first_argument) {
  if (wishes.observer != nullptr && route.function.kind != calls::Kind::harmless) wishes.observer->before({});
  Gate* const gate = this_gate();
  return gate != nullptr ? gate->prepare_for(route.name, route.function, first_argument) : CUDA_SUCCESS;
}

void* stub_for(std::string_view symbol, void* real) {
  [[maybe_unused]] static const int once =
      pthread_atfork([] { handing_out.lock(); }, [] { handing_out.unlock(); }, [] { handing_out.unlock(); });
  std::unique_lock lock(handing_out);
  static auto& stubs = *new std::map<std::pair<std::string, void*>, std::size_t>;
  const auto [entry, is_new] =
      stubs.try_emplace({std::string(symbol), real}, exported_stubs() + stubs.size());
  if (entry->second >= all_stubs) {
    lock.unlock();
    if (Gate* gate = this_gate()) gate->step_aside(Reason::unseen_calls);
    return real;
  }
  if (is_new) routes[entry->second] = make_route(entry->first.first, real);
  return address_of_stub(entry->second);
}

}  // namespace abreast::detail::gate

void* abreast_gate_route(std::uint32_t stub, void* first_argument) noexcept {
  using namespace abreast::detail;
  using namespace abreast::detail::gate;
  const Route& route = route_of(stub);
  if (route.handler != nullptr) return taken = &route, route.handler;
  if (route.function.kind == calls::Kind::harmless && route.function.changes == calls::Changes::nothing)
    return route.real;
  failure = prepare_for(route, first_argument);
  return failure == CUDA_SUCCESS ? route.real : reinterpret_cast<void*>(give_failure);
}

// RTLD_NEXT and RTLD_DEFAULT depend on the caller, and find the exported stubs by themselves.
void* abreast_gate_route_dlsym(void* handle, const char* name) noexcept {
  using namespace abreast::detail::gate;
  const bool is_ours =
      looks_like_the_drivers(name) && handle != RTLD_NEXT && (handle != RTLD_DEFAULT || !is_exported(name));
  return is_ours ? reinterpret_cast<void*>(look_up) : reinterpret_cast<void*>(real_dlsym());
}
