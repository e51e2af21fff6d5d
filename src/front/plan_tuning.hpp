#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "front/plan_layout.hpp"

namespace abreast::detail {

/// A plan's search for its fastest schedule, under one reservation and urgency. Each trial is one of the
/// user's runs.
class PlanTuning {
 public:
  using LayOut = std::function<std::shared_ptr<PlanLayout>(Schedule)>;

  PlanTuning(const Core& core, const LayoutChoice& usual, const LayOut& lay_out);

  struct Pick {
    std::shared_ptr<PlanLayout> layout;
    bool is_trial = false;
  };
  /// The layout for the next run. While a trial is under way, that is the best so far.
  Pick pick(const LayOut& lay_out);

  /// For each graph of the trial that was just picked.
  std::shared_ptr<Durations> add_stopwatch() {
    return stopwatches_.emplace_back(std::make_shared<Durations>());
  }
  void started(TaskId run) { run_ = run; }
  void cancel_trial();

  /// The run of the trial that is under way, or 0.
  TaskId trial_run() const { return run_; }
  void finish_trial();

  const LayoutChoice& usual() const { return usual_; }
  bool settled() const { return !trying_ && !tuner_.next(); }
  Schedule best() const { return tuner_.best(); }
  std::string describe() const;

 private:
  static Tuner make_tuner(const Core& core, const LayoutChoice& usual, const LayOut& lay_out);
  std::string describe(Schedule schedule) const;

  LayoutChoice usual_;
  std::uint32_t sms_;
  std::string first_side_;
  std::string why_no_splits_;
  Tuner tuner_;
  std::optional<Schedule> trying_;
  std::vector<std::shared_ptr<Durations>> stopwatches_;
  TaskId run_ = 0;
};

}  // namespace abreast::detail
