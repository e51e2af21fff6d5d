#pragma once

#include <boost/circular_buffer.hpp>
#include <deque>
#include <memory>
#include <vector>

#include "cuda/context.hpp"
#include "cuda/copy_kernel.hpp"
#include "cuda/foreign_streams.hpp"
#include "cuda/kernel_launch.hpp"
#include "cuda/legacy_bridge.hpp"
#include "cuda/shares.hpp"
#include "cuda/transfers.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// Lanes as streams, with an event after each step: it costs the GPU nothing, and any task can be waited for
/// alone. In a long run of brief steps, several share one. Called under the runtime's lock; see Device.
class Streams {
 public:
  Streams(const Context& context, Shares& shares, const Transfers& transfers, ForeignStreams& foreign,
          LegacyBridge& bridge);

  void open(LaneKind kind) { lanes_.push_back({kind}); }
  void issue(const Step& step);
  std::uint64_t poll(Lane lane, std::vector<Sample>& samples);
  void wait(Mark mark, Device::Lock& lock, Deadline deadline);
  void hand_over(Stream stream, std::span<const Mark> marks);
  Stream stream(Lane lane) const { return lanes_[lane].stream.get(); }

 private:
  // Shared with a thread that waits for it, so that it is not recorded again meanwhile.
  using Event = std::shared_ptr<CUevent_st>;

  struct Timing {
    std::uint64_t count = 0;
    OwnedEvent start;
    OwnedEvent stop;
    float launching_us = 0;  // an idle GPU counts this too, and a kernel's first launch takes 30 µs
  };
  struct LaneState {
    LaneKind kind;
    OwnedStream stream{};  // from its first step on
    std::uint64_t last_large_copy = 0;
    std::uint64_t retired = 0;  // steps whose events have been given back
    std::uint64_t reached = 0;
    std::uint64_t synchronised = 0;  // by the driver's own wait
    boost::circular_buffer<Event> events{};
    std::uint32_t unmarked = 0;     // the last steps, which have no event yet
    std::uint32_t brief_steps = 0;  // in a row, with no wait for any of them
    std::vector<Timing> timings{};
  };

  OwnedStream stream_for(LaneKind kind);
  bool passes_large_copies(const LaneState& lane, const Work& work);
  void record_event(LaneState& lane, std::uint32_t steps);
  const Event& event_at(Mark mark);
  void follow(CUstream stream, std::span<const Mark> marks);
  void poll_unmarked(LaneState& lane) const;
  Timing queue_timed(const Step& step, CUstream stream);
  CUresult wait_for(CUevent event, Deadline deadline) const;
  void find_progress(LaneState& lane) const;

  const Context& context_;
  Shares& shares_;
  const Transfers& transfers_;
  ForeignStreams& foreign_;
  LegacyBridge& bridge_;
  CopyKernel copy_kernel_;
  std::vector<OwnedStream> spare_streams_;
  std::deque<LaneState> lanes_;
  std::vector<Event> spare_events_;
  KernelLaunch launch_;
};

}  // namespace abreast::detail::cuda
