#include "engine/lifetimes.hpp"

#include <algorithm>
#include <utility>

#include "engine/engine.hpp"

namespace abreast::detail {

void Lifetimes::release(Owned what, TaskId after, Request* first) noexcept {
  if (engine_.forked) {
    // The allocator's locks may belong to threads that are gone.
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
    static auto* const kept_for_good = new std::vector<Owned>;
    return kept_for_good->push_back(std::move(what));
  }
  TaskGraph& graph = engine_.graph;
  Lock lock(engine_.mutex);
  if (first != nullptr) {
    graph.add(*first, 0, false);
    engine_.settle();
  }
  // A callback's temporary array may be in use on its stream.
  const RunningTask* running = this_thread_scope().running;
  if (after == 0 && running != nullptr && running->kind == RunningTask::Kind::callback) after = running->id;

  const Range memory = what.memory;
  const bool ours = what.ours;
  const TaskId id = graph.release(std::move(what), after);
  if (ours) graph.hazards.forget(memory);
  if (ours && engine_.observer != nullptr) engine_.observer->freed(memory);
  if (id != 0 && !ours) note_borrowed(memory, id);
  if (id != 0 && ours) {
    graph.tasks.append(releases_, id);
    graph.tasks.append(unwatched_, id);
    unwatched_bytes_ += memory.size();
  }
  if (unwatched_bytes_ >= costs::most_unwatched_bytes) {
    watch_releases();
    const auto is_freed = [&] {
      engine_.watcher.poll();
      return !graph.tasks.contains(id);
    };
    if (first != nullptr) spin_until(is_freed, costs::freeing_spin);
  }
  engine_.leave(lock);
}

// The program may make no further call, and another library may need the memory.
void Lifetimes::watch_releases() {
  engine_.progress.poll_all();
  for (const TaskId id : unwatched_) {
    if (TaskRecord* release = engine_.graph.tasks.find(id)) engine_.graph.watch_release(*release);
  }
  unwatched_.clear();
  unwatched_bytes_ = 0;
  engine_.settle();
}

void Lifetimes::collect() {
  Lock lock = engine_.enter();
  while (!releases_.empty() && !engine_.graph.tasks.contains(releases_.back())) releases_.pop_back();
  if (!releases_.empty() || staged_bytes != 0) engine_.poll_all();
  engine_.waits.raise(nullptr, lock);
}

void Lifetimes::reclaim() {
  Lock lock = engine_.enter();
  for (const TaskId id : std::vector(releases_)) engine_.waits.await_on_device(id, lock);
  engine_.waits.raise(nullptr, lock);
}

// A library reuses a dropped array's memory at once, in stream order. We keep it, so a loop over large
// temporaries must not run far ahead of the device.
void Lifetimes::limit_borrowed() {
  if (this_thread_scope().urgent) return;  // the next ordinary call waits instead
  Lock lock = engine_.enter();
  if (borrowed_bytes_ <= check_borrowed_at_) return;
  engine_.poll_all();
  forget_returned();
  if (borrowed_bytes_ > engine_.info.memory_bytes / 4) {
    for (const auto& [memory, id] : std::map(borrowed_)) engine_.waits.await_on_device(id, lock);
    forget_returned();
  }
  check_borrowed_at_ = borrowed_bytes_ + std::max(costs::borrowed_bytes_between_checks, borrowed_bytes_ / 4);
  engine_.leave(lock);
}

void Lifetimes::forget_returned() {
  std::erase_if(borrowed_, [&](const auto& entry) {
    const bool finished = !engine_.graph.tasks.contains(entry.second);
    if (finished) borrowed_bytes_ -= entry.first.size();
    return finished;
  });
}

}  // namespace abreast::detail
