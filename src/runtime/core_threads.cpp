// The part of Core that runs users' functions, and watches the lanes for them.

#include <algorithm>
#include <chrono>

#include "runtime/core.hpp"
#include "runtime/spin.hpp"

namespace abreast::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto eager_for = std::chrono::milliseconds(1);

}  // namespace

std::shared_ptr<HostQueue> Core::new_queue(std::size_t threads, ThreadKey caller) {
  const auto run = [this](TaskRecord& task, Lock& lock) { run_on_host(task, lock); };
  const auto wait_for_work = [this](const HostQueue& queue, Lock& lock) { stand_by(queue, lock); };
  const auto destroy = [this](HostQueue* queue) {
    if (forked_) return;  // its threads are gone
    {
      const Lock lock(mutex_);
      std::erase(caller_queues_, queue);
    }
    delete queue;
  };
  return {new HostQueue(*this, mutex_, run, wait_for_work, threads, caller), destroy};
}

std::shared_ptr<HostQueue> Core::make_queue(ThreadKey caller) {
  check_alive();
  auto queue = new_queue(1, caller);
  const Lock lock(mutex_);
  if (caller != 0) caller_queues_.push_back(queue.get());
  return queue;
}

void Core::when_done(TaskId task, Body notify) {
  Request request{.runner = Runner::host, .name = "a notice"};
  Extras& extras = request.more();
  extras.body = std::make_shared<const Body>(std::move(notify));
  extras.if_skipped =
      std::make_shared<const IfSkipped>([body = extras.body](const std::string&) { (*body)(nullptr); });
  extras.after = {task};
  const Lock lock = enter();
  // Not the pool, which blocked host tasks may fill. Nor is the queue's order kept: `last` stays 0.
  if (!notifier_) notifier_ = new_queue(1, 0);
  extras.queue = notifier_;
  graph_.add(request, 0, false);
  settle();
}

bool Core::run_caller_task(ThreadKey thread, Lock& lock) {
  const auto has_work = [&](const HostQueue* queue) {
    return queue->caller() == thread && queue->has_ready();
  };
  const auto found = std::ranges::find_if(caller_queues_, has_work);
  if (found == caller_queues_.end()) return false;
  run_on_host(*(*found)->take(), lock);
  return true;
}

void Core::run_on_host(TaskRecord& task, Lock& lock) {
  run_body(task, nullptr, lock);
  graph_.finish(task);
  settle();
}

void Core::run_callback(TaskRecord& task, Lock& lock) {
  const Issuer::Loan loan = issuer_.lend(task, lock);
  settle();
  run_body(task, loan.stream, lock);
  issuer_.take_back(task, loan.lane);
  settle();
}

void Core::call_body(const TaskRecord& task, Stream stream) {
  const Body& body = *task.extras->body;
  if (task.runner != Runner::stream) return body(stream);
  task.extras->default_stream ? device_->call_with_default_stream(body, stream) : device_->call(body, stream);
}

void Core::run_body(TaskRecord& task, Stream stream, Lock& lock) {
  const bool runs = !task.skipped && !issuer_.fault;
  Extras& extras = *task.extras;
  const RunningTask running{
      .kind = task.runner == Runner::stream ? RunningTask::Kind::callback : RunningTask::Kind::on_host,
      .name = task.name(),
      .id = task.id,
      .declared = extras.declared,
      .bindings = extras.bindings.get(),
      .lent = stream,
      .urgent = task.priority == Priority::urgent,
  };
  if (issuer_.fault && extras.if_skipped) extras.why_skipped = issuer_.fault->what();
  std::exception_ptr error;
  const Observer::Moment began = issuer_.moment();
  lock.unlock();
  {
    const ScopeChange inside({.thread = task.thread, .running = &running, .urgent = running.urgent});
    try {
      if (runs) call_body(task, stream);
      if (!runs && extras.if_skipped) (*extras.if_skipped)(extras.why_skipped);
    } catch (...) {
      error = std::current_exception();
    }
    // A callback's function may own memory that its queued work uses.
    if (task.runner != Runner::stream) extras.body.reset();
  }
  lock_soon(lock);
  if (issuer_.observer != nullptr && runs) issuer_.observer->ran(began, task);
  if (!error) return;

  try {
    std::rethrow_exception(error);
  } catch (const DeviceFault& fault) {
    // One from another runtime's device is an ordinary error here.
    if (task.runner == Runner::caller) issuer_.abandon(fault);
  } catch (...) {  // NOLINT(bugprone-empty-catch): recorded below
  }
  TaskRecord* const failed = &task;
  if (!issuer_.fault) graph_.fail({&failed, 1}, error);
}

// Polling needs no driver callback, which would block its stream and could deadlock.
void Core::watch() {
  // A long wait is polled less often, and ends late by a two-hundredth of its length at most.
  constexpr Clock::duration short_nap = std::chrono::microseconds(50);
  constexpr Clock::duration long_nap = std::chrono::milliseconds(1);
  constexpr int naps_in_a_wait = 200;

  Lock lock(mutex_);
  auto last_news = Clock::now();
  while (!stopping_) {
    if (!issuer_.watching() || standing_by_ != 0) {
      watcher_asleep_ = true;
      wake_watcher_.wait(lock);
      last_news = Clock::now();
      continue;
    }
    if (poll_watched()) last_news = Clock::now();
    const auto quiet_for = Clock::now() - last_news;
    if (quiet_for > naps_in_a_wait * short_nap) {
      watcher_asleep_ = true;
      wake_watcher_.wait_for(lock, std::min(quiet_for / naps_in_a_wait, long_nap));
      if (!std::exchange(watcher_asleep_, false)) last_news = Clock::now();
      continue;
    }
    if (quiet_for > eager_for) {
      lock.unlock();
      std::this_thread::sleep_for(short_nap);
      lock_soon(lock);
    }
    let_others_in(lock);
  }
}

// The queue's thread watches the lanes itself, so that no thread has to wake between a kernel and the urgent
// task that follows it. It stays for a loop's next step, whose submission would else pay for waking it.
void Core::stand_by(const HostQueue& queue, Lock& lock) {
  constexpr auto patient_for = std::chrono::milliseconds(20);
  ++standing_by_;
  for (const auto end = Clock::now() + patient_for; Clock::now() < end;) {
    if (queue.needs_its_thread()) break;
    if (issuer_.watching()) {
      let_others_in(lock);
      poll_watched();
      continue;
    }
    const std::uint64_t seen = news_for_standing_by_;
    lock.unlock();
    spin_until([&] { return news_for_standing_by_ != seen; }, eager_for);
    lock_soon(lock);
  }
  --standing_by_;
  call_the_watcher();
}

// A poll between each two calls of a step would hold up the step's last launch, so it waits for a pause in
// them.
void Core::let_others_in(Lock& lock) {
  constexpr auto pause = std::chrono::microseconds(3);
  const auto latest = Clock::now() + std::chrono::microseconds(30);
  std::uint64_t seen = 0;
  do {
    seen = entries_;
    lock.unlock();
    spin_until([] { return false; }, pause);
    lock_soon(lock);
  } while (entries_ != seen && Clock::now() < latest);
}

bool Core::poll_watched() {
  const std::size_t unfinished = graph_.tasks.size();
  issuer_.poll_watched();
  const bool has_news = graph_.tasks.size() != unfinished;
  settle();
  return has_news;
}

void Core::call_the_watcher() {
  if (!issuer_.watching()) return;
  if (standing_by_ != 0) {
    ++news_for_standing_by_;
  } else if (std::exchange(watcher_asleep_, false)) {
    wake_watcher_.notify_one();
  }
}

}  // namespace abreast::detail
