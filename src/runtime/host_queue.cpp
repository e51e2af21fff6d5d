#include "runtime/host_queue.hpp"

#include <cstdio>
#include <utility>

#include "runtime/core.hpp"

namespace abreast::detail {

HostQueue::HostQueue(Core& owner, std::mutex& mutex, Run run, std::size_t max_threads, ThreadKey caller)
    : core(owner), mutex_(mutex), run_(std::move(run)), max_threads_(max_threads), caller_(caller) {
  // The first thread starts here, where failing to start it can still be thrown.
  if (caller_ == 0) threads_.emplace_back([this] { work(); });
}

HostQueue::~HostQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    wake_.notify_all();
  }
  for (std::thread& thread : threads_) thread.join();
}

void HostQueue::post(TaskRecord& task) {
  ready_.push_back(&task);
  if (caller_ != 0) return;
  if (ready_.size() > idle_ && threads_.size() < max_threads_) add_thread();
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
    threads_.emplace_back([this] { work(); });
  } catch (const std::exception& error) {
    if (threads_.empty()) std::fprintf(stderr, "abreast: cannot start a queue's thread: %s\n", error.what());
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
}

}  // namespace abreast::detail
