#pragma once

#include <list>
#include <unordered_map>

#include "cuda/graphs.hpp"
#include "gate/held_calls.hpp"
#include "gate/spin.hpp"

namespace abreast::detail::gate {

/// How long the issuing thread may keep calls waiting for the GPU.
struct Patience {
  Clock::duration longest{};
  const std::atomic<int>* in_a_hurry = nullptr;  // threads, which end it early

  bool is_over(Clock::time_point start) const {
    const Clock::duration waited = Clock::now() - start;
    return waited > longest ||
           (waited > costs::patience_in_a_hurry && in_a_hurry != nullptr && *in_a_hurry != 0);
  }
};

/// What the gate has of its own in one of the program's contexts, which is current during every call.
class Site final : public GraphMaker {
 public:
  explicit Site(const Driver& driver) : context(driver) {}

  std::unique_ptr<Graph> prepare(const Program& program) override {
    return std::make_unique<cuda::CudaGraph>(context, shares_, rewriter, program);
  }

  /// Whether all that is in flight is brief and ends by itself. Building a graph or loading a module may wait
  /// for running kernels, and hold up all launches meanwhile. That would never end if one were waiting for a
  /// launch. After each failure it is tried more rarely.
  bool is_calm(Patience patience);
  /// Something else has been queued.
  void stir() { state_ = State::stirred; }

  /// Calls `queue`, and adds the GPU's time for that to `durations` in a later `collect_times`, which then
  /// clears the flag. That is set here, and `graph` keeps both alive. It is null for a lone kernel.
  template <class Queue>
  void time(CUstream stream, std::shared_ptr<void> graph, Durations& durations, bool& is_being_timed,
            const Queue& queue) {
    Stopwatch& stopwatch = start(stream);
    const Clock::time_point before = Clock::now();
    queue();
    stopwatch.queueing_us = microseconds_since(before);
    context.driver.cuEventRecord(stopwatch.end.get(), stream);
    stopwatch.graph = std::move(graph);
    stopwatch.durations = &durations;
    *(stopwatch.is_running = &is_being_timed) = true;
    running_.splice(running_.end(), spare_, spare_.begin());
  }
  void collect_times();

  /// Launches a graph on the first stream, as if it were on all.
  void launch_across(std::span<const CUstream> streams, CUgraphExec graph);

  const cuda::Context context;
  cuda::PinnedPool pinned{context};

 private:
  cuda::Shares shares_{context};
  cuda::Transfers transfers_{context, pinned};
  DiskCache no_cache_{{}};

 public:
  cuda::Rewriter rewriter{context, transfers_, no_cache_};

 private:
  enum class State : std::uint8_t { stirred, settling, calm };
  struct Stopwatch {
    cuda::OwnedEvent start;
    cuda::OwnedEvent end;
    std::shared_ptr<void> graph{};
    float queueing_us = 0;
    Durations* durations = nullptr;
    bool* is_running = nullptr;
  };

  Stopwatch& start(CUstream stream);

  State state_ = State::stirred;
  std::uint32_t tries_to_skip_ = 0;
  std::uint32_t next_tries_to_skip_ = 1;
  cuda::OwnedEvent all_work_ = cuda::make_event(context);
  cuda::OwnedEvent edge_ = cuda::make_event(context);
  std::list<Stopwatch> running_;
  std::list<Stopwatch> spare_;
};

}  // namespace abreast::detail::gate
