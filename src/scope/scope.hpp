#pragma once

#include <boost/container/small_vector.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.hpp"

namespace abreast::detail {

class Hold;
class Recording;
struct Bindings;
struct FrozenParam;

using ThreadKey = std::uint64_t;

class CollectiveRun;

/// Hears of each run of collective work just before it is submitted, and of a loop's later turns once they
/// have begun. It must not block.
using Witness = std::function<void(const std::shared_ptr<const CollectiveRun>&)>;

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
  void note_submission(std::span<const Access> accesses, bool barrier) const;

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
  Stream stream = nullptr;  // null for a default one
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

  /// Adds the streams that its GPU libraries have current on this thread. It is asked at every submission. If
  /// they are to be used later, `owner` gets what keeps them from being destroyed.
  virtual void read_current_streams(Device& /*device*/, LibraryStreams& /*streams*/,
                                    std::shared_ptr<const void>* /*owner*/) {}

  /// The CUcontext that the program has made for itself, if it has. A runtime that starts now works in it.
  virtual void* program_context() { return nullptr; }

  virtual void warn(const std::string& message);

  Deadline ask_at = Deadline::max();
  bool may_interrupt = true;

 protected:
  ~Language() = default;
};

/// A call that is watched in order to be replayed. Its launches, copies and fills go straight to other
/// libraries' streams, where the watch sees them in their order.
struct WatchedCall {
  const Device* device = nullptr;
  std::shared_ptr<ForeignGraph> graph;  // its replays
  bool is_paused = false;               // the runtime's own calls to the driver are no part of it
  bool has_waited = false;
  bool has_other_tasks = false;
};

/// What a wait does with the error of a task that it waited for.
enum class Errors : std::uint8_t { raised, left };

/// Ends a wait that a Language interrupted. The tasks go on.
struct Interrupted {};

/// Where a call comes from. It is a value, so that a binding can keep one for each coroutine.
struct Scope {
  ThreadKey thread = 0;
  Hold* hold = nullptr;
  Recording* recording = nullptr;
  const RunningTask* running = nullptr;
  Language* language = nullptr;
  WatchedCall* watched = nullptr;
  bool urgent = false;
  bool is_the_engines = false;  // own thread, outside any task's function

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
};

Scope& this_thread_scope();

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

}  // namespace abreast::detail
