#include "front/plan_tuning.hpp"

#include <fmt/core.h>

#include <cmath>

#include "front/core.hpp"

namespace abreast::detail {

Tuner PlanTuning::make_tuner(const Core& core, const LayoutChoice& usual, const LayOut& lay_out) {
  const auto layout = lay_out(usual.schedule);
  std::vector<Batching> others;
  for (const Batching other : {Batching::never, Batching::always}) {
    if (usual.schedule.batching == Batching::automatic && lay_out({other})->steps != layout->steps)
      others.push_back(other);
  }
  const bool splits = !layout->first_side.empty() && usual.reserved.first == 0 && core.info().is_gpu;
  return {usual.schedule.batching, others, splits ? core.info().sms : 0};
}

PlanTuning::PlanTuning(const Core& core, const LayoutChoice& usual, const LayOut& lay_out)
    : usual_(usual),
      sms_(core.info().sms),
      first_side_(lay_out(usual.schedule)->first_side),
      tuner_(make_tuner(core, usual, lay_out)) {
  if (!first_side_.empty() && usual.reserved.first != 0)
    why_no_splits_ = "the SMs are split for a reservation already.";
}

PlanTuning::Pick PlanTuning::pick(const LayOut& lay_out) {
  const std::optional<Schedule> next = trying_ ? std::nullopt : tuner_.next();
  if (!next) return {lay_out(tuner_.best())};
  try {
    Pick trial{lay_out(*next), true};
    trying_ = next;
    return trial;
  } catch (const DeviceFault&) {
    throw;
  } catch (const DeviceError& reason) {
    if (next->first_sms == 0) throw;
    why_no_splits_ = reason.what();
    tuner_.give_up_splits();
    return pick(lay_out);
  }
}

void PlanTuning::cancel_trial() {
  trying_.reset();
  stopwatches_.clear();
  run_ = 0;
}

// A schedule whose time the driver did not give is not chosen.
void PlanTuning::finish_trial() {
  float total_us = 0;
  for (const auto& stopwatch : stopwatches_)
    total_us += stopwatch->estimate() == unmeasured ? INFINITY : stopwatch->estimate();
  tuner_.report(*trying_, total_us);
  cancel_trial();
}

std::string PlanTuning::describe(Schedule schedule) const {
  std::string text = schedule.batching == usual_.schedule.batching ? ""
                     : schedule.batching == Batching::never        ? "no batches"
                                                                   : "all batched";
  if (schedule.first_sms == 0) return text.empty() ? "the usual schedule" : text;
  return fmt::format("{}{} SMs for {}, {} for the others", text.empty() ? "" : text + "; ",
                     schedule.first_sms, first_side_, sms_ - schedule.first_sms);
}

std::string PlanTuning::describe() const {
  std::string text = settled() ? "Tuning tried:\n" : "Tuning goes on. So far it has tried:\n";
  if (tuner_.trials().empty())
    text = settled() ? "Tuning found no other schedule to try.\n" : "Its next runs will try schedules.\n";
  for (const Tuner::Trial& trial : tuner_.trials())
    text += fmt::format("  {:8.0f} us  {}\n", trial.microseconds, describe(trial.schedule));
  if (!why_no_splits_.empty()) text += fmt::format("No split of the SMs is tried: {}\n", why_no_splits_);
  if (settled() && !tuner_.trials().empty()) text += fmt::format("It chose {}.\n", describe(tuner_.best()));
  return text;
}

}  // namespace abreast::detail
