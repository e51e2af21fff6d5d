// The part of Core that lets go of memory, and that ends.

#include <algorithm>
#include <cstdio>
#include <utility>

#include "runtime/core.hpp"
#include "runtime/spin.hpp"

namespace abreast::detail {
namespace {

// In a forked child, the allocator's locks may belong to threads that are gone.
void keep_for_good(Release what) {
  static auto* const kept = new std::vector<Release>;
  kept->push_back(std::move(what));
}

}  // namespace

void Core::release(Release what, Request* first) noexcept {
  if (forked_) return keep_for_good(std::move(what));
  const Scope& scope = this_thread_scope();
  Lock lock(mutex_);
  if (first != nullptr) {
    graph_.add(*first, 0, false);
    settle();
  }
  // A callback's temporary array may be in use on its stream.
  if (what.after == 0 && scope.running != nullptr && scope.running->kind == RunningTask::Kind::callback)
    what.after = scope.running->id;

  const Range range = what.range;
  const bool ours = what.ours;
  const TaskId id = graph_.release(std::move(what));
  if (ours) graph_.hazards.forget(range);
  if (ours && issuer_.observer != nullptr) issuer_.observer->freed(range);
  if (id != 0 && ours) {
    if (releases_.size() == releases_.capacity()) remove_finished(releases_);
    releases_.push_back(id);
    if (unwatched_releases_.size() == unwatched_releases_.capacity()) remove_finished(unwatched_releases_);
    unwatched_releases_.push_back(id);
    unwatched_bytes_ += range.size();
    if (unwatched_bytes_ >= max_unwatched_bytes) {
      watch_releases();
      // Where the other library's streams are idle, the task that follows them takes only microseconds.
      const auto is_freed = [&] {
        poll_watched();
        return !graph_.tasks.contains(id);
      };
      if (first != nullptr) spin_until(is_freed, std::chrono::microseconds(200));
    }
  } else if (id != 0) {
    borrowed_.note(range, id);
  }
  leave(scope, lock);
}

// The program may make no further call, and another library may need the memory.
void Core::watch_releases() {
  issuer_.poll_all();
  for (const TaskId id : unwatched_releases_) {
    if (TaskRecord* release = graph_.tasks.find(id)) graph_.watch_release(*release);
  }
  unwatched_releases_.clear();
  unwatched_bytes_ = 0;
  settle();
}

void Core::collect(const Scope& scope) {
  Lock lock = enter();
  while (!releases_.empty() && !graph_.tasks.contains(releases_.back())) releases_.pop_back();
  if (!releases_.empty() || staged_bytes != 0) {
    issuer_.poll_all();
    settle();
  }
  raise(scope, nullptr, lock);
}

void Core::reclaim(const Scope& scope) {
  Lock lock = enter();
  for (const TaskId id : std::vector(releases_)) await_holders(scope, id, lock);
  raise(scope, nullptr, lock);
}

// A library reuses a dropped array's memory at once, in stream order. We keep it, so a loop over large
// temporaries must not run far ahead of the device.
void Core::limit_borrowed(const Scope& scope) {
  if (scope.urgent) return;  // the next ordinary call waits instead
  constexpr std::size_t least_step = std::size_t{16} << 20;
  const std::size_t limit = info_.memory_bytes / 4;
  Lock lock = enter();
  if (borrowed_.bytes <= borrowed_.check_at) return;

  const auto forget_finished = [&] {
    std::erase_if(borrowed_.keepers, [&](const auto& entry) {
      const bool finished = !graph_.tasks.contains(entry.second);
      if (finished) borrowed_.bytes -= entry.first.size();
      return finished;
    });
  };
  issuer_.poll_all();
  settle();
  forget_finished();
  if (borrowed_.bytes > limit) {
    for (const auto& [range, id] : std::map(borrowed_.keepers)) await_holders(scope, id, lock);
    forget_finished();
  }
  borrowed_.check_at = borrowed_.bytes + std::max(least_step, borrowed_.bytes / 4);
  leave(scope, lock);
}

void Core::wait_on_device(const Scope& scope, TaskId task) {
  Lock lock = enter();
  await_holders(scope, task, lock);
}

void Core::finish_on_device(const Scope& scope) {
  Lock lock = enter();
  for (const TaskId id : graph_.tasks.all()) await_holders(scope, id, lock);
}

// Waits as far as that needs only the device: a host task might be waiting for this thread.
void Core::await_holders(const Scope& scope, TaskId keeper, Lock& lock) {
  while (const TaskRecord* task = graph_.tasks.find(keeper)) {
    std::optional<Mark> next;
    bool held = false;
    const auto consider = [&](const TaskRecord* holder) {
      if (holder != nullptr && holder->stage == Stage::issued) next = holder->at;
      held = held || (holder != nullptr && holder->stage == Stage::held);
    };
    for (const Dependency& dependency : task->dependencies) consider(graph_.tasks.find(dependency.task));
    consider(task);
    if (held) {
      graph_.window_is_needed = true;
    } else {
      if (!next) next = issuer_.next_room();
      if (!next) return;
      scope.will_block();
      issuer_.wait(*next, lock, scope.ask_at());
    }
    settle();
    if (std::chrono::steady_clock::now() >= scope.ask_at()) heed_signals(scope, lock);
  }
}

void Core::shut_down(const Scope& scope) noexcept {
  if (forked_) return;
  // Outlives the lock: an error may own arrays.
  std::vector<std::shared_ptr<Failure>> unraised;
  Lock lock(mutex_);
  // A task that calls exit cannot wait for itself.
  if (!std::exchange(shut_down_, true) && scope.running == nullptr) await_in_flight(scope, lock);
  if (issuer_.fault && !std::exchange(fault_raised_, true))
    std::fprintf(stderr, "abreast: %s\n", issuer_.fault->what());
  unraised = graph_.failures.pending();
  for (const auto& failure : unraised) {
    std::fprintf(stderr, "abreast: no wait raised this error: %s\n", failure->message.c_str());
    graph_.failures.mark_raised(failure);
  }
  leave(scope, lock);
}

// What those tasks submit counts too, but a detached thread that goes on submitting must not hold up the
// exit.
void Core::await_in_flight(const Scope& scope, Lock& lock) try {
  graph_.window_is_needed = true;
  settle();
  std::uint64_t nested_before = 0;
  do {
    nested_before = nested_submissions_;
    await_present(scope, lock, Signals::heeded);
  } while (nested_submissions_ != nested_before);
} catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the user has asked to leave now
}

}  // namespace abreast::detail
