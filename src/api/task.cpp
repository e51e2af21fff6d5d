#include "abreast/task.hpp"

#include "api/handles.hpp"
#include "runtime/core.hpp"
#include "runtime/recording.hpp"

namespace abreast {

bool Task::done() const {
  if (core_ == nullptr) return true;
  if (id_ == 0) detail::throw_only_recorded();
  return core_->done(detail::this_thread_scope(), id_);
}

void Task::wait() const {
  if (core_ == nullptr) return;
  if (id_ == 0) detail::throw_only_recorded();
  core_->wait(detail::this_thread_scope(), id_);
}

void detail::finish(const Task& task) {
  Core* const core = Handles::core(task);
  if (core != nullptr && Handles::id(task) != 0) core->finish(this_thread_scope(), Handles::id(task));
}

void Task::result() const {
  wait();
  if (outcome_ && outcome_->failure) outcome_->failure->raise();
}

}  // namespace abreast
