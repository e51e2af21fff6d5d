#pragma once

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "engine/lane_pools.hpp"
#include "engine/lane_progress.hpp"
#include "replay/recurring_windows.hpp"

namespace abreast::detail {

class Engine;

/// Takes waves of held tasks through the passes, and puts their steps on lanes. A wave is the window, or
/// tasks that were released together. Called under the lock. It throws nothing: an error fails a task.
class Issuer {
 public:
  explicit Issuer(Engine& engine);

  /// Issues the window if it is needed, and all that has been released.
  void advance();

  /// The next mark on a lane whose steps are waiting on the host for room, if there is one.
  std::optional<Mark> next_room() const;

  /// Takes the tasks that have been lent urgency out of the queues for full ordinary lanes.
  void release_lent();

  /// The latest wave of several tasks.
  const Program& last_wave() const { return program_; }

  struct Loan {
    Lane lane = 0;
    Stream stream = nullptr;
  };
  /// Gives a ready stream callback a lane to itself, until `take_back` issues it.
  Loan lend(TaskRecord& task, Lock& lock);
  void take_back(TaskRecord& task, Lane lane);

  LanePools pools;

 private:
  using Stalled = std::deque<std::vector<TaskRecord*>>;  // steps that found a lane full

  void issue(std::vector<TaskRecord*>& tasks);
  void build_program();
  template <class Visit>
  bool for_each_task(const Visit& visit);
  bool issue_as_graph(const CostModel& model);
  void issue_step(Verdict verdict);
  Lane choose_lane(Members members);
  Step& place(Members members, Lane lane);
  Work work_for(Members members);
  void time(Step& step, const Launch& first, Members members);
  void send(Step& step, Members members, StoredGraph* graph = nullptr);
  void print(const Step& step, const TaskRecord& first, Verdict verdict) const;
  void release(Members stalled);
  void resume_stalled();

  Engine& engine_;
  TaskGraph& graph_;
  LaneProgress& progress_;
  Lanes& lanes_;
  RecurringWindows recurring_;
  std::vector<Stalled> stalled_;  // by lane
  std::size_t stalled_steps_ = 0;
  std::uint32_t steps_until_poll_ = 0;

  // Of the wave at hand.
  std::vector<TaskRecord*> wave_;
  Program program_;
  std::vector<Edge> edges_;
  bool is_plain_ = false;        // it is from one thread, and none of it is skipped
  bool waits_unevenly_ = false;  // some of its tasks could start while others must wait
  bool wave_has_blocked_ = false;
  std::vector<std::pair<Lane, Stream>> followed_;

  // Of the step at hand.
  std::vector<TaskRecord*> members_;
  Step step_;  // clearing a new one is a twentieth of a launch
  Needs needs_;
  std::vector<const Launch*> launches_;
  std::vector<Mark> after_;
  std::vector<Stream> after_streams_;
};

}  // namespace abreast::detail
