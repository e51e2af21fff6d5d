#include "scope/scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "abreast/error.hpp"

namespace abreast::detail {

bool RunningTask::is_ready(const Access& access) const {
  bool covered = false;
  for (std::size_t index = 0; index < declared.size(); ++index) {
    const Use later = later_uses.empty() ? Use{} : later_uses[index];
    if (declared[index].range.overlaps(access.range) && (later.written || (later.read && access.writes)))
      return false;
    covered = covered || (declared[index].range.contains(access.range) && !declared[index].has_gaps() &&
                          (declared[index].writes || !access.writes));
  }
  return covered && kind == Kind::on_host;
}

bool RunningTask::declares(Range range) const {
  return std::ranges::any_of(declared, [&](const Access& each) {
    return each.range.contains(range) || (each.is_part && range.contains(each.range));
  });
}

void RunningTask::note_submission(std::span<const Access> accesses, bool barrier) const {
  if (kind != Kind::on_host) {
    throw StateError(
        fmt::format("A task was submitted inside the stream callback \"{}\", and would not be ordered with "
                    "the work on its stream. Submit it before or after the callback.",
                    name));
  }
  later_uses.resize(declared.size());
  for (std::size_t index = 0; index < declared.size(); ++index) {
    Use& use = later_uses[index];
    use.written = use.written || barrier;
    for (const Access& access : accesses) {
      if (access.range.overlaps(declared[index].range)) (access.writes ? use.written : use.read) = true;
    }
  }
}

void Language::warn(const std::string& message) { Scope().warn(message); }

void Scope::warn(const std::string& message) const {
  language != nullptr ? language->warn(message) : fmt::print(stderr, "abreast: {}\n", message);
}

void Scope::check_may_wait(std::string_view what) const {
  if (watched != nullptr && !watched->is_paused) watched->has_waited = true;
  if (running == nullptr) return;
  throw StateError(fmt::format(
      "{} would wait inside the task \"{}\", which could deadlock. There, only data in the task's "
      "reads or writes can be used, and only until the task submits work on it.",
      what, running->name));
}

Scope& this_thread_scope() {
  static std::atomic<ThreadKey> threads = 0;
  thread_local Scope scope;
  if (scope.thread == 0) scope.thread = ++threads;
  return scope;
}

ScopeChange::ScopeChange(const Scope& scope) : outer_(std::exchange(this_thread_scope(), scope)) {}

ScopeChange::~ScopeChange() { this_thread_scope() = outer_; }

}  // namespace abreast::detail
