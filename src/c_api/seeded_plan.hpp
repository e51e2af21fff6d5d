#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "abreast/task.hpp"
#include "runtime/plan_state.hpp"

namespace abreast::detail::c {

/// A plan as C has it. Its only parameters are its launches' random seeds, which each run renews.
/// Thread-safe.
class SeededPlan {
 public:
  SeededPlan(Recording recording, bool tunes);

  std::size_t seed_count() const { return seeds_.size(); }
  std::string describe() const;

  /// With random seeds.
  Task run(const Scope& scope);
  Task run(const Scope& scope, std::span<const std::uint32_t> seeds);

 private:
  Recording with_a_seed_for_each_launch(const Recording& recording);
  Task submit(const Scope& scope) const;

  std::shared_ptr<PlanState> state_;  // null for a plan of no tasks
  std::vector<std::shared_ptr<ParamState>> seeds_;
  std::mutex seeding_;  // from setting the seeds until a run has read them
};

}  // namespace abreast::detail::c
