#include "runtime/scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "abreast/error.hpp"
#include "runtime/core.hpp"

namespace abreast::detail {

void Scope::check_may_wait(std::string_view what) const {
  if (running == nullptr) return;
  throw StateError(
      fmt::format("{} would wait inside the task \"{}\", which could deadlock. Declare the data in that "
                  "task's reads or writes, or make the call outside it.",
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
  if (outer_ == nullptr) {
    for (Core* core : cores_) core->start_held();
  }
  for (const Debt& debt : debts_) debt.core->hand_over(scope, debt.stream, debt.tasks);
}

}  // namespace abreast::detail
