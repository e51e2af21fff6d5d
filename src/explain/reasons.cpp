#include "explain/reasons.hpp"

#include <fmt/core.h>

#include "explain/words.hpp"

namespace abreast::detail::explain {

namespace {

std::string activity_text(const Model& model, Activity activity, Index number) {
  const std::string call = clipped(model.name_of(model.calls[number]), 60);
  switch (activity) {
    case Activity::launching:
      return "was launching as fast as it could";
    case Activity::computing:
      return "was doing other work on the CPU";
    case Activity::waiting:
      return "was waiting for the GPU in " + call;
    case Activity::pageable_copy:
      return "was copying unpinned memory in " + call;
    case Activity::allocating:
      return "was allocating or freeing in " + call;
    case Activity::loading:
      return "was loading code in " + call;
    default:
      return "was held in " + call + " until that kernel ended";
  }
}

// The call since the last launch that blocked for longer than the GPU was then idle.
Index long_wait_before(const Model& model, const Op& op) {
  for (Index number = model.calls[op.call].previous; number != none; number = model.calls[number].previous) {
    const HostCall& call = model.calls[number];
    if (call.blocks() && call.duration() > op.idle) return number;
    if (call.first_op != none) break;
  }
  return none;
}

}  // namespace

std::string host_was(const Model& model, const Op& op) {
  const Index wait = op.host == Activity::computing ? long_wait_before(model, op) : none;
  return wait == none
             ? activity_text(model, op.host, op.blocker)
             : activity_text(model, model.calls[wait].activity, wait) + ", and then worked on the CPU";
}

std::string reason_for(const Model& model, const Op& op) {
  if (op.why == Tie::nothing_known)
    return "The trace has no launch call for it, and nothing before it on its stream.";
  if (op.why == Tie::launch) {
    if (op.start() - op.ready > 10 * promptly && model.calls[op.call].end < op.start() - 10 * promptly)
      return "It started well after its launch, and the trace does not show what held it.";
    if (op.blocker == none) return "It started when its graph's launch reached it.";
    if (model.calls[op.call].previous == none) return "It was the first to be launched.";
    return fmt::format("It started when it was launched. Until then the host {}.", host_was(model, op));
  }
  const Op& blocker = model.ops[op.blocker];
  const std::string name = short_name(model.name_of(blocker));
  const std::string other = fmt::format("{} on stream {}", name, model.stream_of(blocker).id);
  const char* const late = op.start() - blocker.done > 10 * promptly && op.why <= Tie::event
                               ? " It then waited longer, and the trace does not show for what."
                               : "";
  switch (op.why) {
    case Tie::data:
      return fmt::format("It depends on {}, and waited for it.{}", other, late);
    case Tie::stream:
      return fmt::format("It waited for {}, which was before it on its stream.{}", name, late);
    case Tie::event:
      return fmt::format("Its stream waited for an event after {}.{}", other, late);
    case Tie::default_stream:
      return fmt::format("It waited for {}, since one of the two is the legacy default stream.", other);
    case Tie::room:
      return fmt::format("It waited for room on the SMs, held by {}.", other);
    case Tie::queue:
      return fmt::format("It was in a hardware queue behind work that waited for {}.", other);
    case Tie::context:
      return fmt::format("It waited for the turn of another context, which ran {}.", name);
    case Tie::graph:
      return fmt::format("A CUDA graph put it after {}.", other);
    default:
      return fmt::format("It waited for the copy engine, held by {}.", other);
  }
}

}  // namespace abreast::detail::explain
