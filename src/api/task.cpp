#include "abreast/task.hpp"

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

void Task::result() const {
  wait();
  if (outcome_ && outcome_->failure) outcome_->failure->raise();
}

}  // namespace abreast
