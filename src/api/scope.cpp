#include "abreast/scope.hpp"

#include <ostream>

#include "api/handles.hpp"
#include "api/runtimes.hpp"
#include "runtime/plan_state.hpp"

namespace abreast {

using namespace detail;

Concurrent::Concurrent() : hold_(std::make_unique<Hold>(this_thread_scope().hold)) {
  this_thread_scope().hold = hold_.get();
}

Concurrent::~Concurrent() {
  Scope& scope = this_thread_scope();
  scope.hold = hold_->outer();
  hold_->end(scope);
}

Plan record(const std::function<void()>& submit, const RecordOptions& options) {
  Scope scope = this_thread_scope();
  if (scope.recording != nullptr) throw_nested_recording();
  Recording recording;
  scope.recording = &recording;
  {
    const ScopeChange inside(scope);
    submit();
  }
  Plan plan;
  if (!recording.tasks.empty()) plan.state_ = std::make_shared<PlanState>(std::move(recording), options.tune);
  return plan;
}

Task Plan::run() const {
  if (!state_) return {};
  const Scope& scope = this_thread_scope();
  return Handles::task(state_->core(), state_->run(scope));
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  return out << (plan.state_ ? plan.state_->describe() : "A plan of 0 tasks\n");
}

void flush() {
  for (Core* core : started_cores()) Handles::runtime(*core).flush();
}

void wait() {
  const Scope& scope = this_thread_scope();
  if (scope.recording != nullptr) throw_only_recorded();
  const std::vector<Core*> cores = started_cores();
  // One runtime's error is raised only once the others have finished too.
  for (Core* core : cores) core->finish_thread(scope);
  for (Core* core : cores) core->wait_for_thread(scope);
}

}  // namespace abreast
