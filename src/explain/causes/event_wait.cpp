#include <fmt/core.h>

#include <algorithm>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace event_wait_cause {
namespace {

// Communication plainly needs the data that it waits for.
std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = delays_from(model, Tie::event);
  std::erase_if(found, [&](const Instance& each) { return model.ops[each.op].is_communication; });
  return found;
}

void remove(const Model&, Scenario& scenario) {
  scenario.limit_ops(
      Tie::event, [](const Op& op) { return op.is_communication ? Scenario::as_it_was : Scenario::no_wait; });
}

Telling tell(const Case& found) {
  const Model& model = found.model;
  const Op& awaited = model.ops[model.ops[found.instances.front().op].blocker];
  const bool names_events = std::ranges::any_of(
      model.trace->waits, [](const auto& wait) { return wait.second.event_call != none; });
  return {
      .title = awaited.is_communication ? "Computation waits for communication"
                                        : "Event waits chain the streams together",
      .summary = fmt::format(
          "{} on {} stood behind a cudaStreamWaitEvent for {}; the longest wait was {}'s for {}",
          counted(found.instances.size(), "operation"), counted(found.streams(), "stream"),
          found.part_of_span(), found.name_of(found.instances.front()), short_name(model.name_of(awaited))),
      .fix = awaited.is_communication ? "Start the communication earlier or in smaller pieces, and queue "
                                        "work that does not need it before the wait."
                                      : "Keep only the waits that guard data, and put each just before the "
                                        "first launch that needs it.",
      .with_abreast = "Drop the events. Tasks wait only for those whose bytes they use.",
      .assumes_independence = true,
      .assumption =
          names_events
              ? ""
              : "The trace does not say which event each wait was for, so that was inferred from timing."};
}

}  // namespace
}  // namespace event_wait_cause

const Cause event_wait{"event-wait", Cause::Rank::on_gpu, event_wait_cause::find, event_wait_cause::remove,
                       event_wait_cause::tell};

}  // namespace abreast::detail::explain
