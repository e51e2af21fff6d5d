#include "program/durations.hpp"

#include <algorithm>

namespace abreast::detail {

bool Durations::sample_due(std::uint32_t launches) {
  if (wanted_at_once_ > 0) {
    --wanted_at_once_;
    return true;
  }
  countdown_ -= static_cast<std::int32_t>(std::min(launches, 32U));
  if (countdown_ > 0) return false;
  countdown_ = costs::launches_between_samples;
  return true;
}

void Durations::add(float microseconds) {
  const float before = estimate();
  recent_[samples_++ % recent_.size()] = microseconds;

  // A first launch or a descheduled host thread inflates one sample, which a median ignores.
  std::array<float, 3> sorted = recent_;
  const std::size_t known = std::min<std::size_t>(samples_, sorted.size());
  std::ranges::fill(sorted.begin() + static_cast<std::ptrdiff_t>(known), sorted.end(), microseconds);
  std::ranges::sort(sorted);
  estimate_.store(sorted[known == sorted.size() ? 1 : 0], std::memory_order_relaxed);

  // Look again soon where the kernel seems to have changed, as it can with its arguments.
  const auto [low, high] = std::minmax(before, microseconds);
  if (samples_ > recent_.size() && high > costs::surprising_factor * low)
    countdown_ = std::min(countdown_, costs::launches_between_samples / 32);
}

}  // namespace abreast::detail
