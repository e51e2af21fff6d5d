#pragma once

#include <boost/container/small_vector.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abreast/stream.hpp"
#include "device/device.hpp"
#include "runtime/failures.hpp"
#include "schedule/access.hpp"

namespace abreast::detail {

class Core;
class Hold;
class Recording;
struct Bindings;
struct FrozenParam;
struct Request;

/// The task whose function a thread is inside.
class RunningTask {
 public:
  enum class Kind : std::uint8_t {
    on_host,
    callback,
    capture,  // for a plan
    joined,   // to another library's capture
  };

  /// Whether the host may make this access now: it was declared, and no task submitted from here is due
  /// first.
  bool is_ready(const Access& access) const;
  bool declares(Range range) const;
  void note_submission(const Request& request) const;

  Kind kind = Kind::on_host;
  std::string_view name{};
  TaskId id = 0;
  std::span<const Access> declared{};
  const Bindings* bindings = nullptr;
  Stream lent = nullptr;
  std::vector<FrozenParam>* frozen = nullptr;  // gets the Params that a capture reads
  bool urgent = false;                         // and so is what it submits
  // For each declared access, how tasks submitted from here use it.
  struct Use {
    bool read = false;
    bool written = false;
  };
  mutable std::vector<Use> later_uses{};
};

struct LibraryStream {
  Stream stream = nullptr;
  std::string_view library{};
};
using LibraryStreams = boost::container::small_vector<LibraryStream, 3>;

/// What the runtime asks of another language that calls it.
class Language {
 public:
  /// The call is about to block, perhaps for a task that needs the language's own lock. It must not block.
  virtual void will_block() noexcept = 0;

  /// Asked outside the runtime's lock, whenever a wait passes `ask_at`. It sets the next time.
  virtual bool interrupted() noexcept = 0;

  /// Adds the streams that the language's GPU libraries have current on this thread.
  virtual void add_current_streams(Core& core, Request& request) = 0;

  /// Those of them that could be in a capture. It is asked at every submission.
  virtual void add_capturable_streams(Core& /*core*/, LibraryStreams& /*streams*/) {}

  /// The CUcontext that the program has made for itself, if it has. A runtime that starts now works in it.
  virtual void* program_context() { return nullptr; }

  virtual void warn(const std::string& message) = 0;

  Deadline ask_at = Deadline::max();
  bool may_interrupt = true;

 protected:
  ~Language() = default;
};

/// Ends a wait that a Language interrupted. The tasks go on.
struct Interrupted {};

/// Where a call comes from. The core takes it as a value, so that a binding can keep one for each coroutine.
struct Scope {
  ThreadKey thread = 0;
  Hold* hold = nullptr;
  Recording* recording = nullptr;
  const RunningTask* running = nullptr;
  Language* language = nullptr;
  bool urgent = false;

  /// For a task that is neither held nor recorded.
  Scope at_once() const {
    return {.thread = thread, .running = running, .language = language, .urgent = urgent};
  }

  /// False in a recording, and inside a task's function.
  bool can_get_results() const { return recording == nullptr && running == nullptr; }

  /// Throws StateError inside a task's function, where a wait could be for that task itself.
  void check_may_wait(std::string_view what) const;

  /// When a wait is to ask the language for signals.
  Deadline ask_at() const {
    return language != nullptr && language->may_interrupt ? language->ask_at : Deadline::max();
  }

  /// For the rest of a call that must not be left half done.
  void put_off_signals() const {
    if (language != nullptr) language->may_interrupt = false;
  }

  void will_block() const {
    if (language != nullptr) language->will_block();
  }

  /// Called outside any lock. A language may throw.
  void warn(const std::string& message) const;

  /// Turns the request's `current_streams` into streams. Memory in another library's graph counts as shared.
  /// Called outside any lock.
  void read_current_streams(Core& core, Request& request) const;
};

Scope& this_thread_scope();

[[noreturn]] void throw_forked();

/// Replaces this thread's scope while it lives.
class ScopeChange {
 public:
  explicit ScopeChange(const Scope& scope);
  ~ScopeChange();
  ScopeChange(const ScopeChange&) = delete;
  ScopeChange& operator=(const ScopeChange&) = delete;

 private:
  Scope outer_;
};

/// A `concurrent` scope: what must happen at its end.
class Hold {
 public:
  explicit Hold(Hold* outer) : outer_(outer) {}

  Hold* outer() const { return outer_; }

  void note(Core& core) {
    if (cores_.empty() || cores_.back() != &core) note_new(core);
  }

  /// The tasks that another library's stream must follow after the scope.
  std::vector<TaskId>& owed_to(Core& core, Stream stream);

  /// An inner scope leaves the window to the outer one, but settles with its own streams.
  void end(const Scope& scope) noexcept;

 private:
  struct Debt {
    Core* core = nullptr;
    Stream stream = nullptr;
    std::vector<TaskId> tasks{};
  };

  void note_new(Core& core);

  Hold* outer_;
  bool ended_ = false;  // a coroutine's scope may outlast the one around it
  std::vector<Core*> cores_;
  std::vector<Debt> debts_;
};

}  // namespace abreast::detail
