#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/plan_tuning.hpp"
#include "runtime/scope.hpp"

namespace abreast::detail {

/// A recording, and the layouts that have been made of it. Thread-safe.
class PlanState : public std::enable_shared_from_this<PlanState> {
 public:
  /// `recording` has at least one task.
  PlanState(Recording recording, bool tunes);

  Core& core() const { return *recording_.core; }

  TaskId run(const Scope& scope);
  std::string describe();

 private:
  static constexpr std::size_t max_variants = 8;

  using Overlaps = std::vector<std::uint64_t>;
  struct Variant {
    Overlaps overlaps;
    LayoutChoice choice;
    std::shared_ptr<PlanLayout> layout;
  };
  using SharedBindings = std::shared_ptr<const Bindings>;

  void find_fixed_memory(const Bindings& bindings);
  Overlaps overlaps_of(const Bindings& bindings) const;
  std::shared_ptr<PlanLayout> layout_for(const Bindings& bindings, const LayoutChoice& choice);
  PlanTuning::LayOut laying_out(const Bindings& bindings, const LayoutChoice& usual);
  PlanTuning* tuning_for(const Bindings& bindings, const LayoutChoice& usual);
  bool needs_timing(const PlanLayout& layout) const;
  void build_graphs(PlanLayout& layout) const;
  void use_timings(const Scope* waiter);
  TaskId run_to_time(const Scope& scope, const SharedBindings& bindings, std::unique_lock<std::mutex>& lock);
  TaskId run_layout(const Scope& scope, const std::shared_ptr<PlanLayout>& layout,
                    const SharedBindings& bindings, PlanTuning* trial, std::unique_lock<std::mutex>& lock);

  Request task_request(std::uint32_t task, const SharedBindings& bindings) const;
  Request graph_request(const std::shared_ptr<PlanLayout>& layout, const Segment& segment,
                        const SharedBindings& bindings) const;
  TaskId run_task_by_task(const Scope& scope, const SharedBindings& bindings) const;

  Recording recording_;
  bool tunes_;
  std::vector<Range> fixed_;     // sorted and disjoint: the memory that no parameter gives
  std::vector<Stream> streams_;  // that those arrays name
  std::vector<bool> copied_;     // for each parameter: a copy uses it, and a graph's copies cannot be changed
  std::uintptr_t first_token_;   // see `token`

  std::mutex mutex_;
  std::list<Variant> variants_;  // the latest first
  enum class Timing { not_started, running, used } timing_ = Timing::not_started;
  TaskId timing_run_ = 0;
  std::uint64_t failures_before_timing_ = 0;  // that run, or the latest trial
  std::list<PlanTuning> tunings_;
};

}  // namespace abreast::detail
