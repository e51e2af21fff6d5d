#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace host_sync_cause {
namespace {

// A wait that closes a stretch in which streams shared hardware queues gains nothing by going, since what
// follows it would stand in the same queues.
std::vector<bool> closing_waits(const Model& model) {
  std::vector<bool> closes(model.calls.size());
  for (const Instance& each : delays_from(model, Tie::queue)) {
    if (each.call != none) closes[each.call] = true;
  }
  bool queues_are_shared = false;
  for (Index number = model.focus_calls.first; number < model.focus_calls.last; ++number) {
    queues_are_shared = queues_are_shared || closes[number];
    const HostCall& call = model.calls[number];
    closes[number] = queues_are_shared && call.activity == Activity::waiting;
    const bool ends_the_waits = number + 1 == model.calls.size() || !model.calls[number + 1].blocks();
    if (call.activity == Activity::waiting && ends_the_waits) queues_are_shared = false;
  }
  return closes;
}

std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = calls_that_are(model, Activity::waiting);
  const std::vector<bool> closes = closing_waits(model);
  std::erase_if(found, [&](const Instance& each) { return closes[each.call]; });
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

void remove(const Model& model, Scenario& scenario) {
  const std::vector<bool> closes = closing_waits(model);
  scenario.unblock([&](const HostCall& call) {
    return call.activity == Activity::waiting && !closes[model.number_of(call)];
  });
}

// The gain keeps the dependencies between streams, so the fix must too.
bool orders_streams(const Case& found) {
  const Model& model = found.model;
  const std::vector<Operation>& all = model.trace->operations;
  return std::ranges::any_of(model.trace->dependencies, [&](const trace::Dependency& each) {
    const Operation& later = all[each.operation];
    return !later.is_task && later.stream != all[each.earlier].stream &&
           &all[each.earlier] >= model.focus_ops().front().recorded &&
           &later <= model.focus_ops().back().recorded;
  });
}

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
      .fix = uploads ? "Make the value on the GPU, pass it as an argument, or upload it once." +
                           if_it_has(found.library().pinned_upload,
                                     " Or upload it from pinned memory, which needs no wait: {}.")
             : copies
                 ? "Keep the value on the GPU, or copy it less often." +
                       if_it_has(found.library().pinned_download,
                                 " Or copy it to pinned memory, and wait only where the host uses it: {}.")
                 : "If the next launches do not need the result on the host, launch them all first, then "
                   "wait once." +
                       std::string(orders_streams(found) ? " Some of these waits keep streams that share "
                                                           "data in order, so put events in their place."
                                                         : ""),
      .with_abreast =
          "Launches through `ab.kernel` are ordered by their data, and need no waits. `ab.host_task` runs "
          "code that needs a result.",
      .assumes_independence = true};
}

}  // namespace
}  // namespace host_sync_cause

const Cause host_sync{"host-sync", Cause::Rank::on_host, host_sync_cause::find, host_sync_cause::remove,
                      host_sync_cause::tell};

}  // namespace abreast::detail::explain
