#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "program/cost_model.hpp"

namespace abreast::detail {

/// The choices that a plan can be laid out with.
struct Schedule {
  Batching batching = Batching::automatic;
  std::uint32_t first_sms = 0;  // of a split; 0 for none

  friend bool operator==(Schedule, Schedule) = default;
};

/// Proposes schedules one run at a time, and keeps the fastest. It asks for at most 11 runs.
class Tuner {
 public:
  struct Trial {
    Schedule schedule;
    float microseconds = 0;  // the least of its runs
  };

  /// `others` are the ways of batching that give other steps. With `sms` of 0, or a short run, no split is
  /// tried.
  Tuner(Batching usual, std::span<const Batching> others, std::uint32_t sms);

  /// Nothing once it has settled.
  std::optional<Schedule> next() const;
  void report(Schedule schedule, float microseconds);
  void give_up_splits() { steps_ = 0; }

  /// The usual schedule, unless another is clearly faster.
  Schedule best() const;
  std::span<const Trial> trials() const { return trials_; }

 private:
  void plan_the_rest();
  Schedule best_of(bool with_splits) const;
  std::optional<Schedule> next_split() const;

  std::vector<Batching> others_;
  std::vector<Schedule> planned_;  // the runs that come before any split
  std::uint32_t steps_;
  std::size_t runs_ = 0;
  std::vector<Trial> trials_;
  Batching usual_;
};

}  // namespace abreast::detail
