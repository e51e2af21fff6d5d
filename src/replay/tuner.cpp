#include "replay/tuner.hpp"

#include <algorithm>
#include <cmath>

namespace abreast::detail {
namespace {

constexpr std::size_t usual_runs = 2;
constexpr float golden_part = 0.382F;

}  // namespace

Tuner::Tuner(Batching usual, std::span<const Batching> others, std::uint32_t sms)
    : others_(others.begin(), others.end()),
      steps_(std::max(sms / costs::split_step_sms, 1U) - 1),
      usual_(usual) {
  if (!others.empty() || steps_ != 0) planned_.assign(usual_runs, {usual});
}

// A graph's first replay is slower. That is lost in a run long enough to split, so then the others get one.
void Tuner::plan_the_rest() {
  if (trials_.front().microseconds < 2 * costs::heavy_us) steps_ = 0;
  for (const Batching other : others_) planned_.insert(planned_.end(), steps_ == 0 ? 2 : 1, {other});
}

std::optional<Schedule> Tuner::next() const {
  return runs_ < planned_.size() ? planned_[runs_] : next_split();
}

// The run ends with its slower side, so its time has one valley. This is a golden-section search for it.
std::optional<Schedule> Tuner::next_split() const {
  if (steps_ == 0 || runs_ >= planned_.size() + costs::split_trials) return std::nullopt;
  const Trial* fastest = nullptr;
  for (const Trial& trial : trials_) {
    if (trial.schedule.first_sms != 0 && (fastest == nullptr || trial.microseconds < fastest->microseconds))
      fastest = &trial;
  }
  const auto middle =
      static_cast<int>(fastest != nullptr ? fastest->schedule.first_sms / costs::split_step_sms : 0);
  int low = 0;
  auto high = static_cast<int>(steps_ + 1);
  for (const Trial& trial : trials_) {
    const auto step = static_cast<int>(trial.schedule.first_sms / costs::split_step_sms);
    if (step < middle) low = std::max(low, step);
    if (step > middle) high = std::min(high, step);
  }
  const int gap = high - middle > middle - low ? high - middle : low - middle;
  if (std::abs(gap) < 2) return std::nullopt;
  const auto step = static_cast<std::uint32_t>(middle + std::lround(golden_part * static_cast<float>(gap)));
  return Schedule{best_of(false).batching, step * costs::split_step_sms};
}

void Tuner::report(Schedule schedule, float microseconds) {
  ++runs_;
  auto trial = std::ranges::find(trials_, schedule, &Trial::schedule);
  if (trial == trials_.end()) trial = trials_.insert(trial, {schedule, microseconds});
  trial->microseconds = std::min(trial->microseconds, microseconds);
  if (runs_ == usual_runs) plan_the_rest();
}

Schedule Tuner::best() const { return best_of(true); }

Schedule Tuner::best_of(bool with_splits) const {
  if (trials_.empty()) return {usual_};
  Trial best = trials_.front();
  best.microseconds /= costs::least_gain;
  for (const Trial& trial : trials_) {
    if ((with_splits || trial.schedule.first_sms == 0) && trial.microseconds < best.microseconds)
      best = trial;
  }
  return best.schedule;
}

}  // namespace abreast::detail
