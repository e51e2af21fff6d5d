#include "runtime/scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "abreast/error.hpp"
#include "runtime/core.hpp"

namespace abreast::detail {

bool RunningTask::is_ready(const Access& access) const {
  bool covered = false;
  for (std::size_t index = 0; index < declared.size(); ++index) {
    const Use later = later_uses.empty() ? Use{} : later_uses[index];
    if (declared[index].range.overlaps(access.range) && (later.written || (later.read && access.writes)))
      return false;
    covered = covered ||
              (declared[index].range.contains(access.range) && (declared[index].writes || !access.writes));
  }
  return covered && kind == Kind::on_host;
}

bool RunningTask::declares(Range range) const {
  return std::ranges::any_of(declared, [&](const Access& each) { return each.range.contains(range); });
}

void RunningTask::note_submission(const Request& request) const {
  if (kind != Kind::on_host) {
    throw StateError(
        fmt::format("A task was submitted inside the stream callback \"{}\", and would not be ordered with "
                    "the work on its "
                    "stream. Submit it before or after the callback.",
                    name));
  }
  later_uses.resize(declared.size());
  for (std::size_t index = 0; index < declared.size(); ++index) {
    Use& use = later_uses[index];
    use.written = use.written || request.barrier;
    for (const Access& access : request.accesses) {
      if (access.range.overlaps(declared[index].range)) (access.writes ? use.written : use.read) = true;
    }
  }
}

void Scope::warn(const std::string& message) const {
  language != nullptr ? language->warn(message) : fmt::print(stderr, "abreast: {}\n", message);
}

void Scope::read_current_streams(Core& core, Request& request) const {
  CurrentStreams use = std::exchange(request.current_streams, CurrentStreams::ignored);
  if (core.foreign_graphs.may_touch(request)) use = CurrentStreams::shared;
  if (use == CurrentStreams::ignored) return;
  if (use == CurrentStreams::shared) request.add_stream(nullptr);
  if (request.streams.empty()) request.owes_streams = false;
  if (language != nullptr) language->add_current_streams(core, request);
}

void Scope::check_may_wait(std::string_view what) const {
  if (running == nullptr) return;
  throw StateError(fmt::format(
      "{} would wait inside the task \"{}\", which could deadlock. There, only data in the task's "
      "reads or writes can be used, and only until the task submits work on it.",
      what, running->name));
}

void throw_forked() {
  throw StateError(
      "abreast was in use when this process was forked, and neither its threads nor CUDA survive a fork. "
      "Fork "
      "before the first use, or start workers as new programs: in Python, "
      "multiprocessing.get_context(\"spawn\").");
}

Scope& this_thread_scope() {
  static std::atomic<ThreadKey> threads = 0;
  thread_local Scope scope;
  if (scope.thread == 0) scope.thread = ++threads;
  return scope;
}

ScopeChange::ScopeChange(const Scope& scope) : outer_(std::exchange(this_thread_scope(), scope)) {}

ScopeChange::~ScopeChange() { this_thread_scope() = outer_; }

void Hold::note_new(Core& core) {
  std::erase(cores_, &core);
  cores_.push_back(&core);
  if (outer_ != nullptr) outer_->note(core);
}

std::vector<TaskId>& Hold::owed_to(Core& core, Stream stream) {
  const auto matches = [&](const Debt& debt) { return debt.core == &core && debt.stream == stream; };
  const auto found = std::ranges::find_if(debts_, matches);
  return (found != debts_.end() ? *found : debts_.emplace_back(Debt{&core, stream})).tasks;
}

void Hold::end(const Scope& scope) noexcept {
  ended_ = true;
  if (outer_ == nullptr || outer_->ended_) {
    for (Core* core : cores_) core->start_held();
  }
  for (const Debt& debt : debts_) debt.core->hand_over(scope, debt.stream, debt.tasks);
}

}  // namespace abreast::detail
