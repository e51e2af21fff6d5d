#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "c_api/handle_table.hpp"
#include "front/scopes.hpp"

namespace abreast::detail::c {

/// What a thread keeps for itself in C++, as a value that any thread may bring to a call.
class Caller {
 public:
  Caller();
  ~Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  /// Starts the default device if none was chosen.
  Core& core() const;

  /// Gives the thread, too, the scopes that are open now.
  void apply_scopes();

  struct Capture {
    Core* core = nullptr;
    Stream stream = nullptr;
    std::unique_ptr<LaunchCapture> launch{};
  };

  /// The launch that was last taken from a capture, and the lists that point into it.
  struct Taken {
    CapturedLaunch launch{};
    std::vector<const void*> arguments{};
    std::vector<std::size_t> sizes{};
  };

  std::mutex turn;
  Scope scope;
  std::vector<OpenScope> open;
  Capture capture;
  Taken taken;
  Core* chosen = nullptr;
  std::string message;
  std::string text;
};

/// A plan as C has it. Its only Params are its launches' random seeds, which each run renews.
struct SeededPlan {
  std::vector<std::shared_ptr<ParamState>> seeds;
  Plan plan;
  std::mutex seeding{};  // from setting the seeds until a run has read them

  explicit SeededPlan(OpenScope& recorded)
      : seeds(recorded.recording->separate_params()), plan(recorded.plan()) {}
};

class SpoiltCapture : public Error {
 public:
  using Error::Error;
};

/// For a handler: the status of the exception in flight, whose message goes to the caller if there is one.
abreast_status status_of_exception(Caller* caller) noexcept;

/// The one way in from C. The caller's scope is the thread's for as long as the call lasts.
template <class Body>
abreast_status enter(abreast_caller handle, const Body& body) noexcept {
  std::shared_ptr<Caller> caller;
  std::unique_lock<std::mutex> turn;
  try {
    caller = Callers::get(handle);
    turn = std::unique_lock(caller->turn);
    const ScopeChange inside(caller->scope);
    body(*caller);
    return ABREAST_OK;
  } catch (...) {
    return status_of_exception(caller.get());
  }
}

[[noreturn]] void throw_null(std::string_view name);

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw_null(name);
  return *pointer;
}

/// A struct that may grow has so far had one size. Throws ArgumentError for a smaller one, and for a larger
/// input that sets what this release does not know.
void check_size(const void* given, std::size_t known, std::string_view name, bool is_input);

template <class Struct>
const Struct& sized_input(const Struct* given, std::string_view name) {
  check_size(given, sizeof(Struct), name, true);
  return *given;
}

template <class Struct>
void write_sized(Struct* out, std::string_view name, Struct value) {
  check_size(out, sizeof(Struct), name, false);
  value.size = out->size;
  *out = value;
}

inline std::string_view or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace abreast::detail::c
