#include "c_api/seeded_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

#include "abreast/param.hpp"
#include "api/handles.hpp"

namespace abreast::detail::c {

SeededPlan::SeededPlan(Recording recording, bool tunes) {
  if (recording.tasks.empty()) return;
  state_ = std::make_shared<PlanState>(
      recording.params.empty() ? std::move(recording) : with_a_seed_for_each_launch(recording), tunes);
}

// A plan that was run into this one brought its own parameters, and the same ones each time.
Recording SeededPlan::with_a_seed_for_each_launch(const Recording& recording) {
  Recording separate;
  for (const RecordedTask& task : recording.tasks) {
    std::vector<Operand> operands;
    operands.reserve(task.operands.size());
    for (const OwnedOperand& owned : task.operands) {
      Operand& operand = operands.emplace_back(owned.get());
      if (param_of(operand) != nullptr)
        operand.data = seeds_.emplace_back(make_param(operand_of(std::uint32_t{0}))).get();
    }
    separate.add(*recording.core, task.name, operands, task.build, task.urgent);
  }
  return separate;
}

std::string SeededPlan::describe() const { return state_ ? state_->describe() : "A plan of 0 tasks\n"; }

Task SeededPlan::submit(const Scope& scope) const {
  return state_ ? Handles::task(state_->core(), state_->run(scope)) : Task();
}

Task SeededPlan::run(const Scope& scope) {
  if (seeds_.empty() || scope.recording != nullptr) return submit(scope);
  thread_local std::mt19937 random(std::random_device{}());
  std::vector<std::uint32_t> seeds(seeds_.size());
  std::ranges::generate(seeds, std::ref(random));
  return run(scope, seeds);
}

Task SeededPlan::run(const Scope& scope, std::span<const std::uint32_t> seeds) {
  if (scope.recording != nullptr) {
    throw StateError(
        "Seeds cannot be recorded. Record the run with abreast_run, and give the seeds to the outer plan.");
  }
  if (seeds.size() != seeds_.size()) {
    throw ArgumentError(fmt::format("This plan takes {} seeds, and was given {}. Ask abreast_count_seeds.",
                                    seeds_.size(), seeds.size()));
  }
  const std::lock_guard lock(seeding_);
  for (std::size_t index = 0; index < seeds.size(); ++index)
    set_param(*seeds_[index], operand_of(seeds[index]));
  return submit(scope);
}

}  // namespace abreast::detail::c
