#include "engine/watcher.hpp"

#include <algorithm>
#include <utility>

#include "engine/engine.hpp"

namespace abreast::detail {

void Watcher::stop() noexcept {
  {
    const Lock lock(engine_.mutex);
    stopping_ = true;
    wake_.notify_one();
  }
  thread_.join();
}

void Watcher::watch() {
  this_thread_scope().is_the_engines = true;
  Lock lock(engine_.mutex);
  auto last_news = Clock::now();
  while (!stopping_) {
    if (!engine_.progress.watching() || standing_by_ != 0) {
      asleep_ = true;
      wake_.wait(lock);
      last_news = Clock::now();
      continue;
    }
    if (poll()) last_news = Clock::now();
    const auto quiet_for = Clock::now() - last_news;
    if (quiet_for > costs::naps_in_a_wait * costs::shortest_nap) {
      asleep_ = true;
      wake_.wait_for(lock, std::min<Clock::duration>(quiet_for / costs::naps_in_a_wait, costs::longest_nap));
      if (!std::exchange(asleep_, false)) last_news = Clock::now();
      continue;
    }
    if (quiet_for > costs::eager_spin) {
      lock.unlock();
      std::this_thread::sleep_for(costs::shortest_nap);
      lock_soon(lock);
    }
    let_others_in(lock);
  }
}

void Watcher::stand_by(const HostQueue& queue, Lock& lock) {
  ++standing_by_;
  for (const auto end = Clock::now() + costs::stand_by; Clock::now() < end && !queue.needs_its_thread();) {
    if (engine_.progress.watching()) {
      let_others_in(lock);
      poll();
      continue;
    }
    const std::uint64_t seen = news_for_standing_by_;
    lock.unlock();
    spin_until([&] { return news_for_standing_by_ != seen; }, costs::eager_spin);
    lock_soon(lock);
  }
  --standing_by_;
  call();
}

void Watcher::let_others_in(Lock& lock) {
  const auto latest = Clock::now() + costs::lock_spin;
  std::uint64_t seen = 0;
  do {
    seen = engine_.entries;
    lock.unlock();
    spin_until([] { return false; }, costs::pause_in_calls);
    lock_soon(lock);
  } while (engine_.entries != seen && Clock::now() < latest);
}

bool Watcher::poll() {
  const std::size_t unfinished = engine_.graph.tasks.size();
  engine_.progress.poll_watched();
  const bool has_news = engine_.graph.tasks.size() != unfinished;
  engine_.settle();
  return has_news;
}

void Watcher::call(bool any_ready) {
  const bool watching = engine_.progress.watching();
  if (standing_by_ != 0) {
    if (watching || any_ready) ++news_for_standing_by_;
  } else if (watching && std::exchange(asleep_, false)) {
    wake_.notify_one();
  }
}

}  // namespace abreast::detail
