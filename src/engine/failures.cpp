#include "engine/failures.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "abreast/error.hpp"

namespace abreast::detail {
namespace {

std::string describe(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

}  // namespace

void Failure::raise() const { throw TaskError(message, cause); }

std::shared_ptr<Failure> Failures::add(std::string_view task_name, std::exception_ptr cause) {
  auto failure = std::make_shared<Failure>();
  failure->message = fmt::format("{} failed: {}", task_name, describe(cause));
  failure->cause = std::move(cause);
  pending_.push_back(failure);
  ++so_far_;
  return failure;
}

bool Failures::attach(const std::shared_ptr<Failure>& failure, TaskId task, ThreadKey thread) {
  List& known = by_task_[task];
  if (known.size() == costs::most_failures_of_a_task || std::ranges::find(known, failure) != known.end())
    return false;
  known.push_back(failure);
  failure->tasks.push_back(task);
  if (std::ranges::find(failure->threads, thread) == failure->threads.end())
    failure->threads.push_back(thread);
  return true;
}

Failures::List Failures::all_of_task(TaskId task) const {
  const auto found = by_task_.find(task);
  return found == by_task_.end() ? List() : found->second;
}

std::shared_ptr<Failure> Failures::of_task(TaskId task) const {
  const auto found = by_task_.find(task);
  return found == by_task_.end() ? nullptr : found->second.front();
}

std::shared_ptr<Failure> Failures::of_thread(ThreadKey thread) const {
  for (const auto& failure : pending_) {
    if (std::ranges::find(failure->threads, thread) != failure->threads.end()) return failure;
  }
  return nullptr;
}

void Failures::mark_raised(const std::shared_ptr<Failure>& failure) {
  for (const TaskId task : failure->tasks) {
    List& known = by_task_.at(task);
    known.erase(std::ranges::find(known, failure));
    if (known.empty()) by_task_.erase(task);
  }
  failure->tasks = {};
  std::erase(pending_, failure);
}

}  // namespace abreast::detail
