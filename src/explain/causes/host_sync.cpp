#include <fmt/core.h>

#include <algorithm>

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

// A blocking copy, or the wait that a library puts straight after a copy.
bool is_for_a_copy(const Model& model, const HostCall& call) {
  if (call.first_op != none || call.previous == none) return call.first_op != none;
  const HostCall& last = model.calls[call.previous];
  return last.first_op != none && model.ops[last.first_op].is_transfer() && call.start - last.end < promptly;
}

void remove(const Model&, Scenario& scenario) { scenario.unblock(Activity::waiting); }

Telling tell(const Case& found) {
  Us for_copies = 0;
  for (const Instance& each : found.instances)
    for_copies += is_for_a_copy(found.model, found.model.calls[each.call]) ? each.duration : 0;
  const bool copies = for_copies > found.total() / 2;
  const bool every_time = found.instances.size() + 1 >= found.model.focus.size();
  return {
      .title = every_time ? "The host waits after every kernel" : "The host waits before launching more",
      .summary =
          fmt::format("{} held the launching thread for {}, in {}{}, and nothing new was queued meanwhile",
                      found.main_name(), found.part_of_span(), counted(found.instances.size(), "wait"),
                      copies ? " for a copy and all before it on its stream" : ""),
      .fix = copies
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
