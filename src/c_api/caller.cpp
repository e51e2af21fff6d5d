#include "c_api/caller.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <utility>

#include "api/runtimes.hpp"

namespace abreast::detail::c {
namespace {

// Apart from the threads' own, which count from 1.
std::atomic<ThreadKey> next_caller_key = ThreadKey{1} << 63;

// The runtime's messages name their fixes in C++.
std::string in_c_words(std::string message) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> words{{
      {"abreast::array(source)", "a third array"},
      {"abreast::array", "abreast_copy"},
      {"Wait after plan.run(), or do it in a host_task of the plan.", "Wait after the plan has been run."},
      {"Load the source's kernels in one call, with abreast::kernels.",
       "Wrap it in a kernel that is no template."},
  }};
  for (const auto& [theirs, ours] : words) {
    if (const std::size_t at = message.find(theirs); at != std::string::npos)
      message.replace(at, theirs.size(), ours);
  }
  return message;
}

template <class Type>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Type*>(&error) != nullptr;
}

abreast_status status_of(const std::exception& error) {
  if (is_a<BadHandle>(error)) return ABREAST_BAD_HANDLE;
  if (is_a<SpoiltCapture>(error)) return ABREAST_CAPTURE_SPOILT;
  if (is_a<ArgumentError>(error)) return ABREAST_ARGUMENT_ERROR;
  if (is_a<StateError>(error)) return ABREAST_STATE_ERROR;
  if (is_a<CompileError>(error)) return ABREAST_COMPILE_ERROR;
  if (is_a<OutOfMemory>(error) || is_a<std::bad_alloc>(error)) return ABREAST_OUT_OF_MEMORY;
  if (is_a<DeviceFault>(error)) return ABREAST_DEVICE_FAULT;
  if (is_a<DeviceError>(error)) return ABREAST_DEVICE_ERROR;
  if (is_a<TaskError>(error)) return ABREAST_TASK_ERROR;
  return is_a<TraceError>(error) ? ABREAST_TRACE_ERROR : ABREAST_OTHER_ERROR;
}

}  // namespace

Caller::Caller() : scope{.thread = next_caller_key++} {}

Caller::~Caller() {
  capture = {};
  while (!open.empty()) end_innermost();
}

Core& Caller::core() const { return chosen != nullptr ? *chosen : default_core(); }

Caller::Open Caller::end_innermost() {
  Open ended = std::move(open.back());
  open.pop_back();
  scope = ended.outer;
  if (ended.hold) ended.hold->end(scope);
  return ended;
}

abreast_status status_of_exception(Caller* caller) noexcept {
  abreast_status status = ABREAST_OTHER_ERROR;
  const char* message = "An unknown exception was thrown.";
  try {
    throw;
  } catch (const Interrupted&) {
    status = ABREAST_NOT_READY;
    message = "The work has not finished yet.";
  } catch (const std::exception& error) {
    status = status_of(error);
    message = error.what();  // it lives as long as the handler that called this
  } catch (...) {            // NOLINT(bugprone-empty-catch)
  }
  if (caller == nullptr) return status;
  try {
    const bool quotes_user = status == ABREAST_COMPILE_ERROR || status == ABREAST_TRACE_ERROR;
    caller->message = quotes_user ? message : in_c_words(message);
  } catch (const std::bad_alloc&) {
    caller->message.clear();
  }
  return status;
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
