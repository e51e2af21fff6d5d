#include "halo/sentry.hpp"

#include <fmt/core.h>

#include <utility>

namespace abreast::detail::halo {
namespace {

constexpr std::chrono::milliseconds between_looks{100};
constexpr Seconds between_reminders{1};

}  // namespace

Sentry::Sentry(Contacts& contacts, const NcclGroup& nccl, Duties duties)
    : contacts_(contacts), nccl_(nccl), duties_(std::move(duties)) {}

void Sentry::watch() {
  std::unique_lock lock(looking_);
  try {
    while (!stopping_.wait_for(lock, between_looks, [&] { return is_stopped_; })) look();
  } catch (const std::exception& error) {
    duties_.end_job(error.what());
  }
}

void Sentry::stop() {
  const std::lock_guard lock(looking_);
  oldest_unfinished();  // one may have been skipped since the last look
  is_stopped_ = true;
  stopping_.notify_all();
}

void Sentry::add(const Call& call, Seconds timeout, const std::shared_ptr<const CollectiveRun>& run) {
  const std::lock_guard lock(mutex_);
  const Notice notice = contacts_.log(Log::nccl).add(call);
  // A plan's exchanges finish together, and the last is the one that every contact must have come to.
  if (!pending_.empty() && pending_.back().run == run) pending_.pop_back();
  pending_.push_back({notice, timeout, run});
}

void Sentry::prepare(const Call& call, Seconds timeout, const std::function<void()>& capture) {
  const auto set = [&](std::optional<Pending> value) {
    const std::lock_guard lock(mutex_);
    being_prepared_ = std::move(value);
  };
  Notice next = contacts_.log(Log::nccl).latest();
  ++next.number;
  next.call = call;
  set(Pending{next, timeout, nullptr});
  capture();  // an error ends the job
  set(std::nullopt);
}

// The runtime's lock is never taken under ours.
std::optional<Sentry::Pending> Sentry::oldest_unfinished() {
  for (std::unique_lock lock(mutex_);;) {
    if (pending_.empty()) return being_prepared_;
    Pending oldest = pending_.front();
    lock.unlock();
    const bool has_finished = oldest.run->has_finished();
    if (const std::optional<std::string> cause = oldest.run->why_skipped())
      throw StateError(fmt::format("Its part in {} was skipped, and other ranks would wait for it: {}",
                                   words_for(oldest.notice.call), *cause));
    if (!has_finished) return oldest;
    lock.lock();
    pending_.pop_front();
  }
}

void Sentry::look() {
  nccl_.check_health();
  const std::optional<Pending> oldest = oldest_unfinished();
  const std::uint64_t number = oldest ? oldest->notice.number : 0;
  if (std::exchange(oldest_, number) != number || !oldest) oldest_since_ = Clock::now();
  const Seconds stalled = Clock::now() - oldest_since_;
  compare_calls(stalled);
  if (!oldest) return;
  if (const std::vector<int> ended = contacts_.ended();
      !oldest->run && !ended.empty() && stalled > between_reminders)
    throw StateError(
        fmt::format("It is preparing {}, which {} ended without. Every rank must make the same calls.",
                    words_for(oldest->notice.call), words_for_ranks(ended)));
  // Where every contact has come as far, the wait is for work on the GPUs.
  const std::vector<int> silent = contacts_.silent_about(oldest->notice);
  if (stalled > oldest->timeout && !silent.empty())
    throw StateError(words_for_a_timeout(oldest->timeout, oldest->notice.call, silent));
}

void Sentry::compare_calls(Seconds stalled) {
  const std::uint64_t latest = contacts_.log(Log::nccl).latest().number;
  const bool reminds = stalled > between_reminders && Clock::now() - told_at_ > between_reminders;
  if (reminds) told_at_ = Clock::now();
  if (!duties_.hand_over) {
    if (std::exchange(last_told_, latest) != latest || reminds) contacts_.tell(Log::nccl);
    return contacts_.listen();
  }
  if (!reminds || is_handed_over_.exchange(true)) return;
  duties_.hand_over([this] {
    contacts_.tell(Log::nccl);
    contacts_.listen();
    is_handed_over_ = false;
  });
}

}  // namespace abreast::detail::halo
