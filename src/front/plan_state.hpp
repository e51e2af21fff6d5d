#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/spin.hpp"
#include "front/aliasing.hpp"
#include "front/plan_loop.hpp"
#include "front/plan_tuning.hpp"

namespace abreast::detail {

/// A recording, and the layouts that have been made of it. Thread-safe.
class PlanState : public std::enable_shared_from_this<PlanState> {
 public:
  /// `recording` has at least one task.
  PlanState(Recording recording, bool tunes);

  Core& core() const { return *recording_.core; }

  TaskId run();

  /// Runs it up to `turns` times with no round trip, and waits. Nothing, with nothing run, where it cannot
  /// yet.
  std::optional<LoopState> loop(std::uint32_t turns, const View& array, Flag until);

  /// The plan of this one's tasks several times over, where that is worth having. Else null.
  std::shared_ptr<PlanState> unrolled(std::size_t times);

  std::string describe();

 private:
  using Layout = std::shared_ptr<PlanLayout>;

  Layout layout_for(const SharedBindings& bindings, const LayoutChoice& choice);
  PlanTuning::LayOut laying_out(const SharedBindings& bindings, const LayoutChoice& usual);
  PlanTuning* tuning_for(const SharedBindings& bindings, const LayoutChoice& usual);
  LayoutChoice usual_choice(bool urgent) const;
  Failures::Count failures() const;
  bool needs_timing(const PlanLayout& layout) const;
  void build_graphs(const PlanLayout& layout) const;
  void use_timings(bool waits);
  TaskId run_to_time(const SharedBindings& bindings, Lock& lock);
  TaskId run_layout(const PlanLayout& layout, const SharedBindings& bindings, PlanTuning* trial, Lock& lock);
  Request task_request(std::uint32_t task, const SharedBindings& bindings) const;
  TaskId run_task_by_task(const SharedBindings& bindings) const;

  Recording recording_;
  bool tunes_;
  Aliasing aliasing_{recording_};
  std::uintptr_t first_turn_ = new_turns(recording_.tasks.size());

  std::mutex mutex_;
  GraphCache<PlanLayout> layouts_;
  enum class Timing { not_started, running, used } timing_ = Timing::not_started;
  TaskId timing_run_ = 0;
  std::uint64_t failures_before_timing_ = 0;  // that run, or the latest trial
  std::list<PlanTuning> tunings_;
  std::shared_ptr<PlanLoop> loop_;
  std::map<std::size_t, std::shared_ptr<PlanState>> unrolled_;  // null for a number that was asked for once
};

}  // namespace abreast::detail
