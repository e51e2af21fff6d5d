#include "cuda/streams.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "cuda/graphs.hpp"
#include "cuda/queue_work.hpp"

namespace abreast::detail::cuda {
namespace {

// Creating a stream takes as long as 25 launches, so it is not left for the middle of a window.
constexpr std::size_t lanes_at_start = 32;

bool has_large_copy(const Work& work) {
  if (const auto* copy = std::get_if<Copy>(&work)) return copy->bytes > CopyKernel::max_bytes;
  const auto* replay = std::get_if<Replay>(&work);
  return replay != nullptr && static_cast<CudaGraph*>(replay->graph)->has_large_copy();
}

}  // namespace

Streams::Streams(const Context& context, Shares& shares, const Transfers& transfers, ForeignStreams& foreign,
                 LegacyBridge& bridge)
    : context_(context),
      shares_(shares),
      transfers_(transfers),
      foreign_(foreign),
      bridge_(bridge),
      copy_kernel_(context) {
  const Context::Current current(context);
  while (spare_streams_.size() < lanes_at_start) spare_streams_.push_back(make_stream(context));
}

OwnedStream Streams::stream_for(LaneKind kind) {
  if (kind != LaneKind{} || spare_streams_.empty()) return shares_.make_stream(kind);
  OwnedStream stream = std::move(spare_streams_.back());
  spare_streams_.pop_back();
  return stream;
}

// Otherwise a copy engine is better: a kernel needs room on an SM.
bool Streams::passes_large_copies(const LaneState& lane, const Work& work) {
  const auto* copy = std::get_if<Copy>(&work);
  if (lane.kind.priority == Priority::ordinary || copy == nullptr || !copy_kernel_.can_do(*copy))
    return false;
  return transfers_.has_large_copy() || std::ranges::any_of(lanes_, [&](LaneState& other) {
           if (other.last_large_copy > other.reached) find_progress(other);
           return other.last_large_copy > other.reached;
         });
}

void Streams::issue(const Step& step) {
  const Context::Current current(context_);
  LaneState& lane = lanes_[step.at.lane];
  if (!lane.stream) lane.stream = stream_for(lane.kind);
  CUstream stream = lane.stream.get();
  const bool is_brief = step.is_brief && !step.timed && step.after.empty() && step.after_streams.empty();
  if (!is_brief && lane.unmarked != 0) record_event(lane, lane.unmarked);

  follow(stream, step.after);
  // Made now, so that work is never left queued by a failure to make its event.
  if (spare_events_.empty()) spare_events_.emplace_back(make_event(context_));
  for (CUstream other : step.after_streams) {
    if (other != nullptr || !bridge_.follow_around(stream)) foreign_.follow(stream, other);
  }
  std::optional<Timing> timing;
  if (step.timed) {
    timing = queue_timed(step, stream);
  } else if (passes_large_copies(lane, step.work)) {
    copy_kernel_.launch(std::get<Copy>(step.work), stream);
  } else {
    queue_work(context_, step.work, stream, launch_);
  }

  lane.brief_steps = is_brief ? lane.brief_steps + 1 : 0;
  if (lane.brief_steps > costs::brief_steps_with_own_events &&
      lane.unmarked + 1 < costs::steps_sharing_an_event) {
    ++lane.unmarked;
  } else {
    record_event(lane, lane.unmarked + 1);
  }
  if (has_large_copy(step.work)) lane.last_large_copy = step.at.count;
  if (timing) lane.timings.push_back(std::move(*timing));
}

void Streams::record_event(LaneState& lane, std::uint32_t steps) {
  if (spare_events_.empty()) spare_events_.emplace_back(make_event(context_));
  if (lane.events.reserve() < steps) lane.events.set_capacity(2 * (lane.events.size() + steps));
  context_.check(context_.driver.cuEventRecord(spare_events_.back().get(), lane.stream.get()),
                 "marking a step's end");
  while (--steps != 0) lane.events.push_back(spare_events_.back());
  lane.events.push_back(std::move(spare_events_.back()));
  spare_events_.pop_back();
  lane.unmarked = 0;
}

// Whoever needs one mark will probably need the next ones too.
const Streams::Event& Streams::event_at(Mark mark) {
  LaneState& lane = lanes_[mark.lane];
  lane.brief_steps = 0;
  if (mark.count > lane.retired + lane.events.size()) record_event(lane, lane.unmarked);
  return lane.events[mark.count - lane.retired - 1];
}

void Streams::follow(CUstream stream, std::span<const Mark> marks) {
  for (const Mark mark : marks) {
    if (mark.count <= lanes_[mark.lane].reached) continue;
    context_.check(context_.driver.cuStreamWaitEvent(stream, event_at(mark).get(), 0),
                   "making a stream wait for a lane");
  }
}

Streams::Timing Streams::queue_timed(const Step& step, CUstream stream) {
  using Clock = std::chrono::steady_clock;
  Timing timing{step.at.count, make_event(context_, CU_EVENT_DEFAULT),
                make_event(context_, CU_EVENT_DEFAULT)};
  context_.check(context_.driver.cuEventRecord(timing.start.get(), stream), "timing a step");
  const auto began = Clock::now();
  queue_work(context_, step.work, stream, launch_);
  context_.check(context_.driver.cuEventRecord(timing.stop.get(), stream), "timing a step");
  timing.launching_us = std::chrono::duration<float, std::micro>(Clock::now() - began).count();
  return timing;
}

std::uint64_t Streams::poll(Lane number, std::vector<Sample>& samples) {
  const Context::Current current(context_);
  LaneState& lane = lanes_[number];
  find_progress(lane);
  // The driver prints kernels' output at a wait, and not at a query. This wait is over already.
  if (std::max(lane.retired, lane.synchronised) < lane.reached) {
    context_.check(context_.driver.cuEventSynchronize(lane.events[lane.reached - lane.retired - 1].get()),
                   "printing kernels' output");
  }
  for (; lane.retired < lane.reached; ++lane.retired, lane.events.pop_front()) {
    if (lane.events.front().use_count() == 1) spare_events_.push_back(std::move(lane.events.front()));
  }
  if (lane.unmarked != 0 && lane.events.empty()) poll_unmarked(lane);
  std::erase_if(lane.timings, [&](const Timing& timing) {
    if (timing.count > lane.reached) return false;
    float milliseconds = 0;
    if (context_.driver.cuEventElapsedTime(&milliseconds, timing.start.get(), timing.stop.get()) ==
        CUDA_SUCCESS) {
      samples.push_back({timing.count, std::max(0.0F, 1000 * milliseconds - timing.launching_us)});
    }
    return true;
  });
  return lane.reached;
}

// An event recorded now would take microseconds to happen, even on an idle stream.
void Streams::poll_unmarked(LaneState& lane) const {
  const CUresult status = context_.driver.cuStreamQuery(lane.stream.get());
  if (status == CUDA_ERROR_NOT_READY) return;
  context_.check(status, "asking how far a lane has got");
  context_.check(context_.driver.cuStreamSynchronize(lane.stream.get()), "printing kernels' output");
  lane.reached = lane.retired += std::exchange(lane.unmarked, 0);
}

// A lane has usually done nothing new or all that it has, so the ends are tried before the middle.
void Streams::find_progress(LaneState& lane) const {
  std::uint64_t unreached = lane.retired + lane.events.size() + 1;
  for (int probe = 0; lane.reached + 1 < unreached; ++probe) {
    std::uint64_t count = (lane.reached + unreached) / 2;
    if (probe < 2) count = probe == 0 ? lane.reached + 1 : unreached - 1;
    const CUresult status = context_.driver.cuEventQuery(lane.events[count - lane.retired - 1].get());
    if (status != CUDA_ERROR_NOT_READY) context_.check(status, "asking how far a lane has got");
    (status == CUDA_SUCCESS ? lane.reached : unreached) = count;
  }
}

// The driver's own wait spins too, but has no deadline.
CUresult Streams::wait_for(CUevent event, Deadline deadline) const {
  constexpr auto spin_for = std::chrono::milliseconds(20);
  constexpr auto nap = std::chrono::microseconds(50);
  if (deadline == Deadline::max()) return context_.driver.cuEventSynchronize(event);
  for (const auto start = std::chrono::steady_clock::now();;) {
    const CUresult status = context_.driver.cuEventQuery(event);
    const auto now = std::chrono::steady_clock::now();
    if (status != CUDA_ERROR_NOT_READY || now >= deadline) return status;
    now - start > spin_for ? std::this_thread::sleep_for(nap) : std::this_thread::yield();
  }
}

void Streams::wait(Mark mark, Device::Lock& lock, Deadline deadline) {
  LaneState& lane = lanes_[mark.lane];
  if (mark.count <= lane.reached) return;
  const Context::Current current(context_);
  const Event event =
      event_at(mark);  // NOLINT(performance-unnecessary-copy-initialization): it is unlocked next
  lock.unlock();
  const CUresult status = wait_for(event.get(), deadline);
  lock.lock();
  if (status != CUDA_ERROR_NOT_READY) {
    context_.check(status, "waiting for a task");
    lane.reached = std::max(lane.reached, mark.count);
    if (deadline == Deadline::max()) lane.synchronised = std::max(lane.synchronised, mark.count);
  }
  // Polled by another thread meanwhile, which left the event to its last user.
  if (event.use_count() == 1) spare_events_.push_back(event);
}

void Streams::hand_over(Stream stream, std::span<const Mark> marks) {
  const Context::Current current(context_);
  for (const Mark mark : marks) {
    if (mark.count > lanes_[mark.lane].reached) foreign_.hold_back(stream, event_at(mark));
  }
}

}  // namespace abreast::detail::cuda
