#include "front/waits.hpp"

#include "engine/engine.hpp"
#include "front/handles.hpp"
#include "front/recording.hpp"

namespace abreast {

using namespace detail;

bool Task::done() const {
  if (core_ == nullptr) return true;
  if (id_ == 0) throw_only_recorded();
  return core_->engine().waits.done(id_);
}

void Task::wait() const {
  if (core_ == nullptr) return;
  if (id_ == 0) throw_only_recorded();
  core_->engine().waits.wait(id_, Errors::raised);
}

void Task::result() const {
  wait();
  if (outcome_ && outcome_->failure) outcome_->failure->raise();
}

void detail::finish(const Task& task) {
  if (Handles::id(task) != 0) Handles::core(task)->engine().waits.wait(Handles::id(task), Errors::left);
}

void Runtime::wait() const {
  if (this_thread_scope().recording != nullptr) throw_only_recorded();
  core_->engine().waits.wait_for_thread(Errors::raised);
}

void wait() {
  if (this_thread_scope().recording != nullptr) throw_only_recorded();
  const std::vector<Core*> cores = started_cores();
  // One runtime's error is raised only once the others have finished too.
  for (const Errors errors : {Errors::left, Errors::raised}) {
    for (Core* core : cores) core->engine().waits.wait_for_thread(errors);
  }
}

void detail::when_done(const Task& task, Body notify) {
  Handles::core(task)->engine().workers.when_done(Handles::id(task), std::move(notify));
}

void detail::keep_until(const Task& task, std::shared_ptr<const void> owner) {
  if (Handles::id(task) != 0)
    Handles::core(task)->engine().lifetimes.release({std::move(owner)}, Handles::id(task));
}

void detail::run_caller_tasks() {
  for (Core* core : started_cores()) core->engine().workers.run_caller_tasks();
}

void detail::poll_devices() {
  for (Core* core : started_cores()) core->engine().waits.has_finished(0);
}

}  // namespace abreast
