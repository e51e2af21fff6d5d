#include <fmt/core.h>

#include <algorithm>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace allocation_cause {
namespace {

std::vector<Instance> find(const Model& model) { return calls_that_are(model, Activity::allocating); }

void remove(const Model&, Scenario& scenario) { scenario.unblock(Activity::allocating); }

Telling tell(const Case& found) {
  const auto waited = static_cast<std::size_t>(std::ranges::count_if(
      found.instances, [&](const Instance& each) { return found.model.calls[each.call].waited != none; }));
  return {
      .title = waited != 0 ? "Allocating or freeing waits for the device"
                           : "Allocating or freeing holds up the launches",
      .summary = fmt::format("{} to allocate or free, mostly {}, held the launching thread for {}{}",
                             counted(found.instances.size(), "call"), found.main_name(), found.part_of_span(),
                             waited != 0 ? fmt::format("; {} of them waited for running work", waited) : ""),
      .fix = "Allocate once, outside the loop." + if_it_has(found.library().pool, " {}"),
      .with_abreast = "`ab.empty` and `ab.pinned` take from pools, and dropping an array never waits.",
      .assumes_independence = waited != 0 && found.streams() > 1};
}

}  // namespace
}  // namespace allocation_cause

const Cause allocation{"allocation", Cause::Rank::on_host, allocation_cause::find, allocation_cause::remove,
                       allocation_cause::tell};

}  // namespace abreast::detail::explain
