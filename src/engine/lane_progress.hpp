#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "abreast/error.hpp"
#include "engine/spin.hpp"
#include "engine/task_graph.hpp"
#include "passes/lanes.hpp"

namespace abreast::detail {

/// The tasks on the lanes. It learns how far those have got, and finishes them. Called under the lock. A
/// device's fault is kept, and thrown only on request.
class LaneProgress {
 public:
  LaneProgress(Device& device, TaskGraph& graph, bool is_serial)
      : device_(device), graph_(graph), is_serial_(is_serial) {}

  /// Tells the device of a lane that has just been chosen for the first time.
  Lane open(Lane lane);
  void add(Members members, Mark at);

  /// For a timed step, whose time is divided by `waves`.
  void expect_sample(Mark at, Durations& durations, float waves = 1) {
    states_[at.lane].timings.push_back({at.count, &durations, waves});
  }

  void poll(Lane lane);
  void poll_all();
  void wait(Mark mark, Lock& lock, Deadline deadline = Deadline::max());
  void hand_over(Stream stream, std::span<const TaskId> issued, Lock& lock);

  /// Whether anything on the host waits for a lane, and so needs someone to call `poll_watched`.
  bool watching() const { return watched_lanes_ != 0; }
  void watch(Mark mark);
  void poll_watched();

  /// Ends every task in flight. Later steps finish at once, without running.
  void abandon(const DeviceError& cause);
  const std::optional<DeviceFault>& fault() const { return fault_; }
  void throw_if_faulted() {
    if (fault_) throw_fault();
  }
  [[noreturn]] void throw_fault();
  void print_unraised_fault();

  /// For calls that the lanes cannot go on without: any error in one is a fault.
  template <class Call>
  void guarded(const Call& call) {
    try {
      if (!fault_) call();
    } catch (const DeviceError& error) {
      abandon(error);
    } catch (const std::exception& error) {
      abandon(DeviceError(error.what()));
    }
  }

  Lanes lanes;

 private:
  struct Timing {
    std::uint64_t count = 0;
    Durations* durations = nullptr;
    float waves = 1;
  };
  struct LaneState {
    TaskRecord* oldest = nullptr;
    TaskRecord* newest = nullptr;
    std::uint64_t watched = 0;
    std::deque<Timing> timings;
  };

  void reach(Mark mark);
  std::string tasks_in_flight() const;

  Device& device_;
  TaskGraph& graph_;
  bool is_serial_;
  std::vector<LaneState> states_;
  std::uint32_t watched_lanes_ = 0;
  std::vector<Sample> samples_;
  std::optional<DeviceFault> fault_;
  bool fault_raised_ = false;
};

}  // namespace abreast::detail
