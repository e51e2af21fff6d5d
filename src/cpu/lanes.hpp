#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "cpu/host_module.hpp"
#include "cpu/stored_step.hpp"
#include "device/device.hpp"

namespace abreast::detail::cpu {

struct CpuKernel final : DeviceKernel {
  HostKernel host;

  /// A worker may run the blocks one after another.
  std::uint64_t resident_blocks(Dim3 /*block*/, std::uint32_t /*shared_bytes*/) const override { return 1; }
};

class CpuGraph final : public Graph {
 public:
  explicit CpuGraph(const Program& program);
  void update(std::size_t step, const Work& work) override;

  // Shared with the replays under way, which an update must leave as they were.
  std::vector<std::shared_ptr<const StoredStep>> steps;
};

/// Runs steps on worker threads, in any order that their lanes and waits allow, the more urgent first. One
/// more thread runs only urgent steps, so that they need not wait for a block to end. Thread-safe.
class WorkerLanes {
 public:
  explicit WorkerLanes(std::uint32_t threads);
  ~WorkerLanes();
  WorkerLanes(const WorkerLanes&) = delete;
  WorkerLanes& operator=(const WorkerLanes&) = delete;

  void open(Priority priority);
  std::vector<StepTime> keep_times(bool from_now_on);

  /// These throw DeviceFault once a kernel has trapped.
  void issue(const Step& step);
  std::uint64_t poll(Lane lane, std::vector<Sample>& samples);
  void wait(Mark mark, Deadline deadline);

 private:
  using Clock = std::chrono::steady_clock;
  struct Job;
  using SharedJob = std::shared_ptr<Job>;

  struct Job {
    std::shared_ptr<const StoredStep> step;  // null for one that does nothing
    std::uint64_t units = 0;                 // blocks, or 1 for a copy
    std::uint64_t started = 0;
    std::uint64_t ended = 0;
    std::size_t blockers = 1;  // its maker holds one
    std::vector<SharedJob> dependents;
    std::optional<Lane> lane;
    Priority priority = Priority::ordinary;
    SharedJob first;  // of the replay that it ends, if that is timed
    std::optional<StepTime> kept;
    bool timed = false;
    bool finished = false;
    Clock::time_point start;
    Clock::duration worked{};  // by all workers, each on its share of the units
    Clock::duration longest_share{};
  };
  struct LaneState {
    Priority priority = Priority::ordinary;
    std::uint64_t reached = 0;
    std::deque<SharedJob> jobs;
    std::vector<Sample> samples;
  };

  static SharedJob make_job(std::shared_ptr<const StoredStep> step);
  static void order(const SharedJob& earlier, const SharedJob& later);
  void expand(const CpuGraph& graph, const SharedJob& start, const SharedJob& end);
  void unblock(SharedJob job);
  void finish(Job& job, std::vector<SharedJob>& unblocked);
  Clock::duration time_of(const Job& job) const;
  std::deque<SharedJob>* most_urgent(Priority least);
  void work(Priority least);
  void throw_if_faulted(std::unique_lock<std::mutex>& lock);

  std::uint64_t threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_urgent_work_;
  std::condition_variable progressed_;
  std::deque<LaneState> lanes_;
  std::array<std::deque<SharedJob>, 3> runnable_;  // by priority
  std::optional<std::vector<StepTime>> kept_times_;
  std::string fault_;
  std::size_t busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace abreast::detail::cpu
