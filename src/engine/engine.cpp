#include "engine/engine.hpp"

#include <cstdio>
#include <utility>

namespace abreast::detail {

void throw_forked() {
  throw StateError(
      "abreast was in use when this process was forked, and neither its threads nor CUDA survive a fork. "
      "Fork before the first use, or start workers as new programs: in Python, "
      "multiprocessing.get_context(\"spawn\").");
}

// In a forked child, the lock may belong to a thread that is gone.
Lock Engine::enter() {
  if (forked) throw_forked();
  Lock lock(mutex, std::try_to_lock);
  if (!lock) lock_soon(lock);
  ++entries;
  return lock;
}

// What finished tasks owned may be the user's, with a destructor that calls back in, or the running task's
// queue.
void Engine::leave(Lock& lock) {
  const bool drops_users = !graph.leftovers.empty() && this_thread_scope().running == nullptr;
  if (!drops_users && graph.spent.empty()) return lock.unlock();
  const auto spent = std::exchange(graph.spent, {});
  const auto leftovers = drops_users ? std::exchange(graph.leftovers, {}) : TaskGraph::Owners();
  lock.unlock();
}

void Engine::settle() {
  issuer.advance();
  graph.needed_memory.clear();
  const bool any_ready = !graph.ready.empty();
  if (any_ready) workers.post_ready();
  waits.wake_sleepers();
  watcher.call(any_ready);
}

void Engine::start_window() {
  graph.window_is_needed = true;
  settle();
}

void Engine::poll_all() {
  progress.poll_all();
  settle();
}

void Engine::shut_down() noexcept {
  if (forked) return;
  // Outlives the lock: an error may own arrays.
  std::vector<std::shared_ptr<Failure>> unraised;
  Lock lock(mutex);
  // A task that calls exit cannot wait for itself.
  if (!std::exchange(shut_down_, true) && this_thread_scope().running == nullptr) waits.await_in_flight(lock);
  progress.print_unraised_fault();
  unraised = graph.failures.pending();
  for (const auto& failure : unraised) {
    std::fprintf(stderr, "abreast: no wait raised this error: %s\n", failure->message.c_str());
    graph.failures.mark_raised(failure);
  }
  leave(lock);
}

void Engine::stop() noexcept {
  shut_down();
  Lock lock(mutex);
  waits.await_all(lock, Signals::ignored);
  leave(lock);
  watcher.stop();
  workers.stop();
}

}  // namespace abreast::detail
