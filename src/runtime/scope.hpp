#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "abreast/stream.hpp"
#include "runtime/failures.hpp"
#include "schedule/access.hpp"

namespace abreast::detail {

class Core;
class Hold;
class Recording;
struct Bindings;

/// The task whose function a thread is inside.
struct RunningTask {
  std::string_view name;
  std::span<const Access> ready{};  // the data that it may touch from the host
  const Bindings* bindings = nullptr;
};

/// Where a call comes from. The core takes it as a value, so that a binding can keep one for each coroutine.
struct Scope {
  ThreadKey thread = 0;
  Hold* hold = nullptr;
  Recording* recording = nullptr;
  const RunningTask* running = nullptr;

  /// Throws StateError inside a task's function, where a wait could be for that task itself.
  void check_may_wait(std::string_view what) const;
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
  std::vector<Core*> cores_;
  std::vector<Debt> debts_;
};

}  // namespace abreast::detail
