#include "runtime/host_queue.hpp"

#include <cstdio>
#include <thread>
#include <utility>

#include "runtime/core.hpp"

namespace abreast::detail {

HostQueue::HostQueue(Core& owner, std::mutex& mutex, Run run, std::size_t max_threads, ThreadKey caller)
    : core(owner), mutex_(mutex), run_(std::move(run)), max_threads_(max_threads), caller_(caller) {
  // The first thread starts here, where failing to start it can still be thrown.
  if (caller_ == 0) start_thread();
}

HostQueue::~HostQueue() {
  std::unique_lock lock(mutex_);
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
  task.priority == Priority::ordinary ? ready_.push_back(&task) : ready_.push_front(&task);
  if (caller_ != 0) return;
  if (ready_.size() > idle_ && threads_ < max_threads_) add_thread();
  wake_.notify_one();
}

TaskRecord* HostQueue::take() {
  if (ready_.empty()) return nullptr;
  TaskRecord* task = ready_.front();
  ready_.pop_front();
  return task;
}

void HostQueue::outlive_caller() noexcept {
  if (core.forked()) return;
  const std::lock_guard lock(mutex_);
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
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (TaskRecord* task = take()) {
      run_(*task, lock);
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
