#include "c_api/caller.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <ranges>
#include <utility>

#include "front/wording.hpp"

namespace abreast::detail::c {
namespace {

// Apart from the threads' own, which count from 1.
std::atomic<ThreadKey> next_caller_key = ThreadKey{1} << 63;

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> c_words{{
    {"abreast::array(source)", "a third array"},
    {"abreast::array", "abreast_copy"},
    {"Wait after plan.run(), or do it in a host_task of the plan.", "Wait after the plan has been run."},
    {"Load the source's kernels in one call, with abreast::kernels.",
     "Wrap it in a kernel that is no template."},
}};

abreast_status status_of(const std::exception& error, Described::Kind kind) {
  constexpr std::array<abreast_status, Described::other + 1> by_kind{
      ABREAST_ARGUMENT_ERROR, ABREAST_STATE_ERROR,  ABREAST_COMPILE_ERROR,
      ABREAST_OUT_OF_MEMORY,  ABREAST_DEVICE_FAULT, ABREAST_DEVICE_ERROR,
      ABREAST_TASK_ERROR,     ABREAST_TRACE_ERROR,  ABREAST_OTHER_ERROR};
  if (dynamic_cast<const BadHandle*>(&error) != nullptr) return ABREAST_BAD_HANDLE;
  if (dynamic_cast<const SpoiltCapture*>(&error) != nullptr) return ABREAST_CAPTURE_SPOILT;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? ABREAST_OUT_OF_MEMORY : by_kind[kind];
}

}  // namespace

Caller::Caller() : scope{.thread = next_caller_key++} {}

Caller::~Caller() {
  capture = {};
  const ScopeChange inside({.thread = scope.thread});
  for (; !open.empty(); open.pop_back()) open.back().end();
}

Core& Caller::core() const { return chosen != nullptr ? *chosen : default_core(); }

void Caller::apply_scopes() {
  scope = {.thread = scope.thread};
  for (const OpenScope& each : open | std::views::reverse) each.apply(scope);
  this_thread_scope() = scope;
}

abreast_status status_of_exception(Caller* caller) noexcept try {
  std::string unused;
  std::string& message = caller != nullptr ? caller->message : unused;
  message.clear();
  try {
    throw;
  } catch (const Interrupted&) {
    message = "The work has not finished yet.";
    return ABREAST_NOT_READY;
  } catch (const std::exception& error) {
    const Described described = describe(error, {c_words});
    message = described.message;
    return status_of(error, described.kind);
  } catch (...) {
    message = "An unknown exception was thrown.";
    return ABREAST_OTHER_ERROR;
  }
} catch (const std::bad_alloc&) {
  return ABREAST_OUT_OF_MEMORY;
}

void throw_null(std::string_view name) {
  throw ArgumentError(fmt::format("`{}` is a null pointer, and is needed.", name));
}

void check_size(const void* given, std::size_t known, std::string_view name, bool is_input) {
  constexpr std::size_t largest = 4096;
  const std::size_t size = required(static_cast<const std::size_t*>(given), name);
  if (size < known || size > largest)
    throw ArgumentError(fmt::format("`{}` has a size of {}. Set that to the struct's sizeof.", name, size));
  const auto* bytes = static_cast<const char*>(given);
  if (is_input && std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    throw ArgumentError(fmt::format(
        "`{}` sets a member that abreast {} does not have. Install a later release.", name, ABREAST_VERSION));
  }
}

}  // namespace abreast::detail::c

using namespace abreast::detail::c;

uint32_t abreast_interface() { return ABREAST_INTERFACE; }

const char* abreast_version() { return ABREAST_VERSION; }

abreast_status abreast_open(abreast_caller* caller) try {
  abreast_caller& out = required(caller, "caller");
  out = Callers::add(std::make_shared<Caller>());
  return ABREAST_OK;
} catch (...) {
  return status_of_exception(nullptr);
}

abreast_status abreast_release(abreast_handle handle) try {
  return handle == 0 || remove_handle(handle) ? ABREAST_OK : ABREAST_BAD_HANDLE;
} catch (...) {
  return status_of_exception(nullptr);
}

const char* abreast_message(abreast_caller caller) {
  const char* message = "The caller has been released, or is not one. Make one with abreast_open.";
  enter(caller, [&](const Caller& self) { message = self.message.c_str(); });
  return message;
}
