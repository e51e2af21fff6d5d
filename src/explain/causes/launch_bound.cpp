#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace launch_bound_cause {
namespace {

std::vector<Instance> find(const Model& model) { return idle_times_from(model, Activity::launching); }

void remove(const Model& model, Scenario& scenario) {
  const auto is_plain = [](const HostCall& call) {
    return call.activity == Activity::launching && call.kind != CallKind::graph_launch;
  };
  const auto came_fast = [&](const Op& op) {
    return op.call != none && is_plain(model.calls[op.call]) && !model.calls[op.call].is_slow;
  };
  scenario.limit_calls(Tie::gap, [](const HostCall& call) { return call.is_slow ? Scenario::as_it_was : 0; });
  scenario.limit_calls(Tie::cost, [&](const HostCall& call) {
    return !is_plain(call) || call.is_slow || call.duration() > slow_launch_interval ? Scenario::as_it_was
           : call.first_op != none                                                   ? graph_node_us(model)
                                                                                     : 0;
  });
  scenario.put_in_a_graph(came_fast);
}

Telling tell(const Case& found) {
  Us running = 0;
  for (const Instance& each : found.instances) running += found.model.ops[each.op].duration();
  const auto count = static_cast<double>(found.instances.size());
  return {
      .title = "Kernels are shorter than their launches",
      .summary = fmt::format("The GPU was empty for {}, waiting for {} that came under 50 µs apart; each ran "
                             "for about {} after a wait of {}",
                             found.part_of_span(), counted(found.instances.size(), "launch"),
                             time_text(running / count), time_text(found.total() / count)),
      .fix = "More streams cannot help. " + fewer_launches(found.library()),
      .with_abreast = cheaper_launches_with_abreast(found),
      .assumption = "The gain for launch-bound assumes about 1 µs a launch, as in a CUDA graph.",
      .cheapens_launches = true};
}

}  // namespace
}  // namespace launch_bound_cause

const Cause launch_bound{"launch-bound", Cause::Rank::on_host, launch_bound_cause::find,
                         launch_bound_cause::remove, launch_bound_cause::tell};

}  // namespace abreast::detail::explain
