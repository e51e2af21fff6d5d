#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace host_sync_cause {
namespace {

std::vector<Instance> find(const Model& model) { return calls_that_are(model, Activity::waiting); }

void remove(const Model&, Scenario& scenario) { scenario.unblock(Activity::waiting); }

Telling tell(const Case& found) {
  Us in_copies = 0;
  for (const Instance& each : found.instances)
    in_copies += found.model.calls[each.call].first_op != none ? each.duration : 0;
  const bool reads_values = in_copies > found.total() / 2;
  const bool every_time = found.instances.size() + 1 >= found.model.focus.size();
  return {.title = every_time ? "The host waits after every kernel"
                              : "The host waits for the GPU before launching more",
          .summary = fmt::format(
              "{}{} held the launching thread for {}, in {}, and nothing new was queued meanwhile",
              found.main_name(), reads_values ? ", a copy that waits for its stream," : "",
              found.part_of_span(), counted(found.instances.size(), "wait")),
          .fix = reads_values ? "Keep the value on the GPU, or read it less often, or copy it to pinned "
                                "memory with cudaMemcpyAsync and wait only where it is used."
                              : "If the next launches do not need the result on the host, launch them all "
                                "first, then wait once.",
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
