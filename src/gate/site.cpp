#include "gate/site.hpp"

#include <algorithm>
#include <utility>

namespace abreast::detail::gate {
namespace {

// An idle GPU waits for the host's launch, which is slow where graphs have left that code cold. So only a
// heavy kernel's sample can show that it has grown. A graph that has grown is found by its own timings.
float kernels_time(float sample_us, float queueing_us, float estimate_us) {
  const float cold_us = std::clamp(queueing_us - costs::driver_launch_us, 0.0F, costs::coldest_launch_us);
  const float own_us = std::max(sample_us - cold_us, std::min(sample_us, costs::timing_overhead_us));
  return estimate_us == unmeasured || own_us >= costs::heavy_us ? own_us : std::min(own_us, estimate_us);
}

}  // namespace

bool Site::is_calm(Patience patience) {
  const Driver& driver = context.driver;
  const auto has_settled = [&] {
    if (state_ == State::settling && driver.cuEventQuery(all_work_.get()) == CUDA_SUCCESS)
      state_ = State::calm;
    return state_ == State::calm;
  };
  if (state_ != State::stirred) return has_settled();
  if (tries_to_skip_ != 0) return --tries_to_skip_, false;
  if (driver.cuCtxRecordEvent == nullptr ||
      driver.cuCtxRecordEvent(context.handle(), all_work_.get()) != CUDA_SUCCESS)
    return false;

  state_ = State::settling;
  for (const Clock::time_point start = Clock::now(); !has_settled();) {
    if (!patience.is_over(start)) continue;
    tries_to_skip_ =
        std::exchange(next_tries_to_skip_, std::min(2 * next_tries_to_skip_, costs::most_builds_put_off));
    return false;
  }
  next_tries_to_skip_ = 1;
  return true;
}

Site::Stopwatch& Site::start(CUstream stream) {
  if (spare_.empty())
    spare_.push_back(
        {cuda::make_event(context, CU_EVENT_DEFAULT), cuda::make_event(context, CU_EVENT_DEFAULT)});
  context.check(context.driver.cuEventRecord(spare_.front().start.get(), stream), "timing a launch");
  return spare_.front();
}

void Site::collect_times() {
  while (!running_.empty()) {
    Stopwatch& oldest = running_.front();
    const CUresult status = context.driver.cuEventQuery(oldest.end.get());
    if (status == CUDA_ERROR_NOT_READY) return;
    float milliseconds = 0;
    context.driver.cuEventElapsedTime(&milliseconds, oldest.start.get(), oldest.end.get());
    const float sample_us = 1000 * milliseconds;
    oldest.durations->add(
        oldest.graph ? sample_us : kernels_time(sample_us, oldest.queueing_us, oldest.durations->estimate()));
    *oldest.is_running = false;
    oldest.graph.reset();
    spare_.splice(spare_.end(), running_, running_.begin());
  }
}

// Once the graph is launched nothing may throw, or its work would be issued again. A failure after that is a
// fault, which every later call reports.
void Site::launch_across(std::span<const CUstream> streams, CUgraphExec graph) {
  const Driver& driver = context.driver;
  const auto others = streams.subspan(1);
  for (CUstream other : others) {
    context.check(driver.cuEventRecord(edge_.get(), other), "joining streams");
    context.check(driver.cuStreamWaitEvent(streams.front(), edge_.get(), 0), "joining streams");
  }
  context.check(driver.cuGraphLaunch(graph, streams.front()), "launching a graph");
  if (!others.empty()) driver.cuEventRecord(edge_.get(), streams.front());
  for (CUstream other : others) driver.cuStreamWaitEvent(other, edge_.get(), 0);
}

}  // namespace abreast::detail::gate
