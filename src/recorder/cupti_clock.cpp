#include "recorder/cupti_clock.hpp"

#include <cmath>
#include <thread>

namespace abreast::detail::recorder {

CuptiClock::CuptiClock(const Cupti& cupti) : cupti_(&cupti), first_(read()) {
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  correct();
  counts_nanoseconds_ = std::abs(rate_ - 1) < 0.02;
  if (counts_nanoseconds_) rate_ = 1;
}

// The quickest of a few, since the thread may be interrupted in one.
CuptiClock::Reading CuptiClock::read() const {
  Reading best;
  spool::Time shortest = INT64_MAX;
  for (int tries = 0; tries < 4; ++tries) {
    std::uint64_t theirs = 0;
    const spool::Time before = now();
    cupti_->timestamp(&theirs);
    const spool::Time took = now() - before;
    if (took < shortest) shortest = took, best = {theirs, before + took / 2};
  }
  return best;
}

// The wall clock may be set meanwhile, which changes its offset and not its rate.
void CuptiClock::correct() {
  latest_ = read();
  if (!counts_nanoseconds_ && latest_.theirs > first_.theirs)
    rate_ =
        static_cast<double>(latest_.ours - first_.ours) / static_cast<double>(latest_.theirs - first_.theirs);
}

spool::Time CuptiClock::time_of(std::uint64_t theirs) const {
  return latest_.ours +
         std::llround(rate_ * static_cast<double>(static_cast<std::int64_t>(theirs - latest_.theirs)));
}

}  // namespace abreast::detail::recorder
