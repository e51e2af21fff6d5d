#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace host_sync_cause {
namespace {

std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = calls_that_are(model, Activity::waiting);
  // One that finds the GPU empty may be hidden behind another cause, so it counts where there is no other.
  const auto found_it_empty = [&](const Instance& each) {
    return model.calls[each.call].waited == none && each.duration < promptly;
  };
  if (!std::ranges::all_of(found, found_it_empty)) std::erase_if(found, found_it_empty);
  return found;
}

// That of a blocking copy, or of the copy that a library puts this wait straight after.
Operation::Direction direction_waited_for(const Model& model, const HostCall& call) {
  const bool follows_at_once =
      call.previous != none && call.start - model.calls[call.previous].end < promptly;
  const Index copy =
      call.first_op == none && follows_at_once ? model.calls[call.previous].first_op : call.first_op;
  return copy != none ? model.ops[copy].recorded->direction : Operation::Direction::on_device;
}

void remove(const Model&, Scenario& scenario) { scenario.unblock(Activity::waiting); }

Telling tell(const Case& found) {
  std::map<Operation::Direction, Us> times;
  for (const Instance& each : found.instances)
    times[direction_waited_for(found.model, found.model.calls[each.call])] += each.duration;
  const bool copies = times[Operation::Direction::on_device] < found.total() / 2;
  const bool uploads = copies && times[Operation::Direction::upload] > times[Operation::Direction::download];
  const bool every_time = found.instances.size() + 1 >= found.model.focus.size();
  return {
      .title = every_time ? "The host waits after every kernel" : "The host waits before launching more",
      .summary = fmt::format(
          "{} held the launching thread for {}, in {}{}, and nothing new was queued meanwhile",
          found.main_name(), found.part_of_span(), counted(found.instances.size(), "wait"),
          copies
              ? fmt::format(" for {} and all before it on its stream", uploads ? "an upload" : "a download")
              : ""),
      .fix = uploads
                 ? "Make the value on the GPU, pass it as an argument, or upload it once. Or upload it from "
                   "pinned memory with "
                   "cudaMemcpyAsync (PyTorch: pin_memory=True and non_blocking=True), which needs no wait."
             : copies
                 ? "Keep the value on the GPU, or copy it less often. Or copy it through pinned memory with "
                   "cudaMemcpyAsync (PyTorch: non_blocking=True), and wait only where the host uses it."
                 : "If the next launches do not need the result on the host, launch them all first, then "
                   "wait once.",
      .with_abreast =
          "Drop the waits, since tasks are ordered by their data. `ab.host_task` runs code that needs a "
          "result.",
      .assumes_independence = true};
}

}  // namespace
}  // namespace host_sync_cause

const Cause host_sync{"host-sync", Cause::Rank::on_host, host_sync_cause::find, host_sync_cause::remove,
                      host_sync_cause::tell};

}  // namespace abreast::detail::explain
