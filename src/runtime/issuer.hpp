#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "abreast/counters.hpp"
#include "abreast/error.hpp"
#include "device/device.hpp"
#include "runtime/lane_pools.hpp"
#include "runtime/observer.hpp"
#include "runtime/scheduler.hpp"
#include "runtime/settings.hpp"
#include "runtime/task_graph.hpp"
#include "runtime/window_graphs.hpp"

namespace abreast::detail {

/// Puts held tasks on the device's lanes, and finishes them as the lanes advance. Called under the runtime's
/// lock. It throws nothing: an error fails a task, and a fault is kept in `fault`.
class Issuer {
 public:
  /// The driver blocks a launch when a hardware queue is full, which here would be under the lock. So steps
  /// past this many on a lane wait on the host.
  static constexpr std::uint64_t max_backlog = 128;

  Issuer(Device& device, TaskGraph& graph, const Settings& settings);

  /// Issues the window if it is needed, and all that has been released.
  void advance();

  void poll(Lane lane);
  void poll_all();
  void wait(Mark mark, Device::Lock& lock, Deadline deadline = Deadline::max());

  /// The next mark on a lane whose steps are waiting on the host for room, if there is one.
  std::optional<Mark> next_room() const;
  void hand_over(Stream stream, std::span<const TaskId> issued, Device::Lock& lock);

  /// Whether anything on the host waits for a lane, and so needs someone to call `poll_watched`.
  bool watching() const { return watched_lanes_ != 0; }
  void watch(Mark mark);
  void poll_watched();

  struct Loan {
    Lane lane = 0;
    Stream stream = nullptr;
  };
  /// Gives a ready stream callback a lane to itself, until `take_back` issues it.
  Loan lend(TaskRecord& task, Device::Lock& lock);
  void take_back(TaskRecord& task, Lane lane);

  /// Takes the tasks that have been lent urgency out of the queues for full ordinary lanes.
  void release_lent();

  /// Ends every task in flight. Later steps finish at once, without running.
  void abandon(const DeviceError& cause);

  Counters counters;
  LanePools pools;
  std::optional<DeviceFault> fault;
  Observer* observer = nullptr;

  /// The clock is read only for an observer.
  Observer::Moment moment() const {
    return observer != nullptr ? Observer::Moment::clock::now() : Observer::Moment{};
  }

 private:
  struct Timing {
    std::uint64_t count = 0;
    Durations* durations = nullptr;
    float waves = 1;  // how many times over a batch fills the device
  };
  struct LaneState {
    TaskRecord* oldest = nullptr;
    TaskRecord* newest = nullptr;
    std::uint64_t watched = 0;
    std::deque<Timing> timings;
    std::deque<std::vector<TaskRecord*>> stalled;  // groups that found the lane full
  };

  void issue(std::vector<TaskRecord*>& tasks);
  bool batches_long_kernels(std::span<const Group> groups) const;
  bool issue_as_graph(std::span<const Group> groups);
  void issue_group(Members members, Verdict verdict);
  Members without_blocked(Members members);
  Lane open(Lane lane);
  Lane choose_lane(Members members, const Needs*& needs);
  Step place(Members members, Lane lane, const Needs& needs);
  void send(Step& step, Members members, StoredGraph* graph, std::span<const Group> groups = {});
  void time(Step& step, Members members);
  void enqueue(Members members, Mark at);
  void reach(Mark mark);
  void resume_stalled();
  void release(std::span<TaskRecord* const> stalled_group);
  std::string tasks_in_flight() const;

  // For calls that the lanes cannot go on without: any error in one is a fault.
  template <class Call>
  void guarded(const Call& call) {
    try {
      if (!fault) call();
    } catch (const DeviceError& error) {
      abandon(error);
    } catch (const std::exception& error) {
      abandon(DeviceError(error.what()));
    }
  }

  Device& device_;
  TaskGraph& graph_;
  const Settings& settings_;
  Scheduler scheduler_;
  WindowGraphs window_graphs_;
  Lanes lanes_;
  std::deque<LaneState> states_;
  std::uint32_t watched_lanes_ = 0;
  std::size_t stalled_groups_ = 0;
  std::uint32_t steps_until_poll_ = 0;
  bool wave_has_blocked_ = false;

  std::vector<TaskRecord*> wave_;
  std::vector<TaskRecord*> unblocked_;
  std::vector<Mark> after_;
  std::vector<Stream> after_streams_;
  std::vector<std::pair<Lane, Stream>> followed_;  // in this wave
  std::vector<Sample> samples_;
};

}  // namespace abreast::detail
