#pragma once

#include "gate/tally.hpp"
#include "program/cost_model.hpp"

namespace abreast::detail::gate {

/// Judges whether holding calls pays, and says for how many calls to stop where it does not.
class Trials {
 public:
  explicit Trials(const Tally& tally) : tally_(tally) {}

  /// After the program has waited for held calls. Returns how many are to pass, which is mostly 0.
  std::uint64_t judge_after_a_wait();
  /// The same, where the second thread gets too little of a core.
  std::uint64_t judge_a_busy_host() { return pause(costs::calls_in_a_trial); }

 private:
  struct Reading {
    std::uint64_t calls = 0;
    std::uint64_t graphed = 0;
    std::uint64_t graphs = 0;
    std::uint64_t driver_ns = 0;
    std::uint64_t waited_ns = 0;
  };

  std::uint64_t pause(std::uint64_t calls_tried);

  const Tally& tally_;
  Reading before_;
  std::uint64_t waits_ = 0;
  std::uint64_t trials_aside_ = costs::first_trials_aside;
};

}  // namespace abreast::detail::gate
