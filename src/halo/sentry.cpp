#include "halo/sentry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace abreast::detail::halo {
namespace {

constexpr std::chrono::milliseconds between_looks{100};
constexpr std::chrono::seconds between_reminders{1};

}  // namespace

bool Sentry::Line::is_behind_another(const Sentry* sentry, std::uint64_t oldest) {
  const std::lock_guard lock(mutex_);
  oldest_[sentry] = oldest;
  return std::ranges::any_of(oldest_,
                             [&](const auto& each) { return each.second != 0 && each.second < oldest; });
}

Sentry::Sentry(Contacts& contacts, const NcclGroup& nccl, Line& line, Duties duties)
    : contacts_(contacts), nccl_(nccl), line_(line), duties_(std::move(duties)) {}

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
    oldest.progress = oldest.run->progress();
    if (const std::optional<std::string>& cause = oldest.progress.why_skipped)
      throw StateError(fmt::format("Its part in {} was skipped, and other ranks would wait for it: {}",
                                   words_for(oldest.notice.call), *cause));
    if (!oldest.progress.has_finished) return oldest;
    lock.lock();
    pending_.pop_front();
  }
}

void Sentry::look() {
  nccl_.check_health();
  const std::optional<Pending> oldest = oldest_unfinished();
  const std::uint64_t number = oldest ? oldest->notice.number : 0;
  const bool is_held_up = line_.is_behind_another(this, oldest && oldest->run ? oldest->run->number : 0);
  if (std::exchange(oldest_, number) != number || !oldest) {
    next_reminder_ = Clock::now() + between_reminders;
    unanswered_ = {};
  }
  const bool reminds = oldest && Clock::now() >= next_reminder_;
  // While the one thread that may call MPI is at other work, this rank hears nothing, and is not waiting.
  if (reminds && is_handed_over_ && oldest->run) unanswered_ = {};
  compare_calls(reminds, is_held_up ? number : 0);
  if (!reminds) return;
  next_reminder_ = Clock::now() + between_reminders;
  if (oldest->run && oldest->run->catch_up) oldest->run->catch_up();
  if (oldest->progress.is_issued && !is_held_up) check_the_time(*oldest);
}

void Sentry::compare_calls(bool reminds, std::uint64_t held_up_at) {
  if (!duties_.hand_over) {
    const std::pair news(contacts_.log(Log::nccl).latest().number, held_up_at);
    if (std::exchange(last_told_, news) != news) contacts_.tell(Log::nccl, held_up_at);
    return contacts_.listen();
  }
  if (!reminds || is_handed_over_.exchange(true)) return;
  duties_.hand_over([this, held_up_at] {
    contacts_.tell(Log::nccl, held_up_at);
    contacts_.listen();
    is_handed_over_ = false;
  });
}

// It is called once a second.
void Sentry::check_the_time(const Pending& oldest) {
  if (const std::vector<int> ended = contacts_.ended(); !oldest.run && !ended.empty())
    throw StateError(
        fmt::format("It is preparing {}, which {} ended without. Every rank must make the same calls.",
                    words_for(oldest.notice.call), words_for_ranks(ended)));
  const std::vector<int> silent = contacts_.silent_about(oldest.notice);
  unanswered_ = silent.empty() ? Seconds() : unanswered_ + between_reminders;
  if (unanswered_ > std::max<Seconds>(oldest.timeout, 2 * between_reminders))
    throw StateError(words_for_a_timeout(oldest.timeout, oldest.notice.call, silent));
}

}  // namespace abreast::detail::halo
