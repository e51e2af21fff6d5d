#include "engine/workers.hpp"

#include <algorithm>

#include "engine/engine.hpp"

namespace abreast::detail {

std::shared_ptr<HostQueue> Workers::new_queue(std::size_t threads, ThreadKey caller) {
  const auto destroy = [this](HostQueue* queue) {
    if (engine_.forked) return;  // its threads are gone
    {
      const Lock lock(engine_.mutex);
      std::erase(caller_queues_, queue);
    }
    delete queue;
  };
  return {new HostQueue(engine_, threads, caller), destroy};
}

std::shared_ptr<HostQueue> Workers::make_queue(ThreadKey caller) {
  const Lock lock = engine_.enter();
  engine_.progress.throw_if_faulted();
  caller_queues_.reserve(caller_queues_.size() + 1);
  auto queue = new_queue(1, caller);
  if (caller != 0) caller_queues_.push_back(queue.get());
  return queue;
}

void Workers::start_pool() {
  if (!pool_) pool_ = new_queue(std::max(costs::least_workers, std::thread::hardware_concurrency()), 0);
}

void Workers::stop() noexcept {
  pool_.reset();
  notifier_.reset();
}

void Workers::when_done(TaskId task, Body notify) {
  Request request{.name = "a notice", .after = {{task, {Via::Kind::order}}}};
  TaskFunction* function = request.keep(TaskFunction{std::make_shared<const Body>(std::move(notify))});
  function->if_skipped = std::make_shared<decltype(function->if_skipped)::element_type>(
      [body = function->body](const std::string&) { (*body)(nullptr); });
  request.operation = HostTask{function};
  const Lock lock = engine_.enter();
  // Not the pool, which blocked host tasks may fill. Nor is the queue's order kept: `last` stays 0.
  if (!notifier_) notifier_ = new_queue(1, 0);
  function->queue = notifier_;
  engine_.graph.add(request, 0, false);
  engine_.settle();
}

void Workers::post_ready() {
  for (TaskRecord* task : engine_.graph.ready) {
    const auto* host = std::get_if<HostTask>(&task->operation);
    if (host != nullptr && !host->on_caller)
      (host->function->queue ? host->function->queue : pool_)->post(*task);
  }
  engine_.graph.ready.clear();
}

void Workers::put_urgent_first() {
  if (pool_) pool_->put_urgent_first();
}

HostQueue* Workers::ready_for(ThreadKey thread) const {
  const auto found = std::ranges::find_if(caller_queues_, [&](const HostQueue* queue) {
    return queue->caller() == thread && queue->has_ready();
  });
  return found != caller_queues_.end() ? *found : nullptr;
}

bool Workers::will_need(ThreadKey thread) const {
  return std::ranges::any_of(caller_queues_, [&](const HostQueue* queue) {
    return queue->caller() == thread && engine_.graph.tasks.contains(queue->last);
  });
}

bool Workers::has_a_queue(ThreadKey thread) const {
  return std::ranges::count(caller_queues_, thread, &HostQueue::caller) != 0;
}

void Workers::run_caller_tasks() {
  const Scope& scope = this_thread_scope();
  Lock lock = engine_.enter();
  while (scope.running == nullptr && run_caller_task(scope.thread, lock)) {
  }
  engine_.leave(lock);
}

bool Workers::run_caller_task(ThreadKey thread, Lock& lock) {
  HostQueue* queue = ready_for(thread);
  if (queue != nullptr) run(queue->take(), lock);
  return queue != nullptr;
}

void Workers::run(TaskRecord& task, Lock& lock) {
  if (is<Callback>(task.operation)) {
    const Issuer::Loan loan = engine_.issuer.lend(task, lock);
    engine_.settle();
    call(task, loan.stream, lock);
    engine_.issuer.take_back(task, loan.lane);
  } else {
    call(task, nullptr, lock);
    engine_.graph.finish(task);
  }
  engine_.settle();
}

void Workers::call(TaskRecord& task, Stream stream, Lock& lock) {
  const std::optional<DeviceFault>& fault = engine_.progress.fault();
  const bool runs = !task.skipped && !fault;
  const auto* callback = std::get_if<Callback>(&task.operation);
  TaskFunction& function = *function_of(task.operation);
  const RunningTask running{
      .kind = callback != nullptr ? RunningTask::Kind::callback : RunningTask::Kind::on_host,
      .name = task.name(),
      .id = task.id,
      .declared = function.declared,
      .bindings = function.bindings.get(),
      .lent = stream,
      .urgent = task.priority == Priority::urgent,
  };
  if (fault && function.if_skipped) function.why_skipped = fault->what();
  std::exception_ptr error;
  std::optional<DeviceFault> own_fault;
  const Observer::Moment began = engine_.moment();
  lock.unlock();
  {
    const ScopeChange inside({.thread = task.thread, .running = &running, .urgent = running.urgent});
    try {
      if (!runs) {
        if (function.if_skipped) (*function.if_skipped)(function.why_skipped);
      } else if (callback == nullptr) {
        (*function.body)(stream);
      } else {
        callback->default_stream ? engine_.device.call_with_default_stream(*function.body, stream)
                                 : engine_.device.call(*function.body, stream);
      }
    } catch (const DeviceFault& thrown) {
      // One from another runtime's device is an ordinary error here.
      if (callback == nullptr && std::get<HostTask>(task.operation).on_caller) own_fault = thrown;
      error = std::current_exception();
    } catch (...) {
      error = std::current_exception();
    }
    // A callback's function may own memory that its queued work uses.
    if (callback == nullptr) function.body.reset();
  }
  lock_soon(lock);
  if (engine_.observer != nullptr && runs) engine_.observer->ran(began, task);
  if (own_fault) engine_.progress.abandon(*own_fault);
  TaskRecord* const failed = &task;
  if (error && !fault) engine_.graph.fail({&failed, 1}, error);
}

}  // namespace abreast::detail
