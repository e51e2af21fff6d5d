#include "front/scopes.hpp"

#include <ostream>
#include <utility>

#include "engine/engine.hpp"
#include "engine/hold.hpp"
#include "front/plan_state.hpp"
#include "system/gate_interface.hpp"

namespace abreast {

using namespace detail;

namespace {

// Under `abreast run`, other libraries' launches are urgent while a thread has any such scope open.
thread_local int urgent_scopes = 0;

void count_urgent_scopes(int change) {
  if (const GateInterface* gate = find_gate()) gate->set_urgent((urgent_scopes += change) != 0);
}

}  // namespace

OpenScope::OpenScope(Kind kind) : kind_(kind) {
  const Scope& outer = this_thread_scope();
  if (kind == Kind::concurrent) hold_ = std::make_unique<Hold>(outer.hold);
  if (kind == Kind::urgent) count_urgent_scopes(1);
  if (kind != Kind::record && kind != Kind::record_tuned) return;
  if (outer.recording != nullptr) {
    throw StateError(
        "record was called inside record. Record the inner plan first; its run() can then be recorded.");
  }
  recording = std::make_unique<Recording>();
}

OpenScope::OpenScope(OpenScope&&) noexcept = default;
OpenScope::~OpenScope() = default;

void OpenScope::before_sharing(std::function<void(Core&)> act) { hold_->before_first_debt = std::move(act); }

std::optional<std::string> OpenScope::put_ahead_of(Core& core, Stream stream,
                                                   std::span<const Access> accesses) const {
  Engine& engine = core.engine();
  Lock lock = engine.enter();
  std::vector<Dependency> found;
  for (const Access& access : accesses) hold_->owed_before(engine, access, found);
  if (found.empty()) return std::nullopt;
  std::string name;
  std::vector<TaskId> owed;
  for (const auto& [task, via] : found) {
    owed.push_back(task);
    if (name.empty() && via.kind != Via::Kind::everything) name = engine.graph.tasks.find(task)->name();
  }
  engine.waits.hand_over(stream, owed, lock);
  return name;
}

void OpenScope::put_all_ahead(std::optional<Stream> stream) const { hold_->pay(stream); }

void OpenScope::end() noexcept {
  if (hold_) hold_->end();
  if (kind_ == Kind::urgent && opened_on_ == std::this_thread::get_id()) count_urgent_scopes(-1);
}

Plan OpenScope::plan() {
  const auto taken = std::move(recording);
  if (taken->tasks.empty()) return Handles::plan(nullptr);
  return Handles::plan(std::make_shared<PlanState>(std::move(*taken), kind_ == Kind::record_tuned));
}

Concurrent::Concurrent() : hold_(std::make_unique<Hold>(this_thread_scope().hold)) {
  this_thread_scope().hold = hold_.get();
}

Concurrent::~Concurrent() {
  this_thread_scope().hold = hold_->outer();
  hold_->end();
}

Urgent::Urgent() : was_urgent_(std::exchange(this_thread_scope().urgent, true)) { count_urgent_scopes(1); }

Urgent::~Urgent() {
  this_thread_scope().urgent = was_urgent_;
  count_urgent_scopes(-1);
}

Plan record(const std::function<void()>& submit, const RecordOptions& options) {
  OpenScope opened(options.tune ? OpenScope::Kind::record_tuned : OpenScope::Kind::record);
  Scope scope = this_thread_scope();
  opened.apply(scope);
  {
    const ScopeChange inside(scope);
    submit();
  }
  return opened.plan();
}

Task Plan::run() const { return state_ ? Handles::task(state_->core(), state_->run()) : Task(); }

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  return out << (plan.state_ ? plan.state_->describe() : "A plan of 0 tasks\n");
}

}  // namespace abreast
