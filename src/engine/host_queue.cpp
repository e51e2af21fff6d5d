#include "engine/host_queue.hpp"

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

#include "engine/engine.hpp"

namespace abreast::detail {
namespace {

bool goes_first(const TaskRecord* task) { return task->priority != Priority::ordinary; }

}  // namespace

HostQueue::HostQueue(Engine& owner, std::size_t max_threads, ThreadKey caller)
    : engine(owner), max_threads_(max_threads), caller_(caller) {
  // The first thread starts here, where failing to start it can still be thrown.
  if (caller_ == 0) start_thread();
}

HostQueue::~HostQueue() {
  Lock lock(engine.mutex);
  stopping_ = true;
  wake_.notify_all();
  stopped_.wait(lock, [&] { return threads_ == 0; });
}

// Not joined: as it ends, a thread may need the lock of a language whose thread is destroying the queue.
void HostQueue::start_thread() {
  std::thread([this] { work(); }).detach();
  ++threads_;
}

void HostQueue::post(TaskRecord& task) {
  // On a user's queue only one task is ready at a time.
  ready_.insert(goes_first(&task) ? std::ranges::partition_point(ready_, goes_first) : ready_.end(), &task);
  if (caller_ == 0) call_a_thread();
}

void HostQueue::alert() {
  if (!std::exchange(is_alert_, true)) wake_.notify_one();
}

void HostQueue::put_urgent_first() {
  std::ranges::stable_partition(ready_, goes_first);
  if (!ready_.empty()) call_a_thread();
}

std::size_t HostQueue::thread_limit() const {
  return max_threads_ +
         (max_threads_ > 1 && goes_first(ready_.front()) ? costs::extra_workers_for_urgent_tasks : 0);
}

void HostQueue::call_a_thread() {
  if ((ready_.size() > idle_ && threads_ < max_threads_) || (idle_ == 0 && threads_ < thread_limit()))
    add_thread();
  wake_.notify_one();
}

TaskRecord& HostQueue::take() {
  TaskRecord& task = *ready_.front();
  ready_.pop_front();
  return task;
}

void HostQueue::outlive_caller() noexcept {
  if (engine.forked) return;
  const Lock lock(engine.mutex);
  if (std::exchange(caller_, 0) != 0) add_thread();
}

void HostQueue::add_thread() noexcept {
  try {
    start_thread();
  } catch (const std::exception& error) {
    if (threads_ == 0) std::fprintf(stderr, "abreast: cannot start a queue's thread: %s\n", error.what());
  }
}

void HostQueue::work() {
  this_thread_scope().is_the_engines = true;
  Lock lock(engine.mutex);
  while (!stopping_) {
    if (!ready_.empty() && running_ < thread_limit()) {
      TaskRecord& task = take();
      ++running_;
      if (!ready_.empty() && goes_first(ready_.front())) call_a_thread();
      engine.workers.run(task, lock);
      --running_;
    } else if (is_alert_) {
      ++idle_;
      engine.watcher.stand_by(*this, lock);
      --idle_;
      is_alert_ = has_ready() && goes_first(ready_.front());
    } else {
      ++idle_;
      wake_.wait(lock);
      --idle_;
    }
  }
  --threads_;
  stopped_.notify_one();
}

}  // namespace abreast::detail
