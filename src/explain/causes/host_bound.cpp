#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace host_bound_cause {
namespace {

constexpr Us usual_gap = 3;
constexpr Us usual_launch = 10;
// Past this a gap is one piece of work, not a framework's overhead.
constexpr Us long_gap = 1000;

std::vector<Instance> find(const Model& model) { return idle_times_from(model, Activity::computing); }

void remove(const Model& model, Scenario& scenario) {
  scenario.limit_calls(Tie::gap,
                       [](const HostCall& call) { return call.is_slow ? usual_gap : Scenario::as_it_was; });
  scenario.limit_calls(Tie::cost, [](const HostCall& call) {
    if (call.activity == Activity::computing) return usual_gap;
    return call.activity == Activity::launching && call.kind != CallKind::graph_launch ? usual_launch
                                                                                       : Scenario::as_it_was;
  });
  scenario.limit_ops(Tie::launch, [&](const Op& op) {
    const HostCall& call = model.calls[op.call];
    return call.kind == CallKind::launch && call.activity == Activity::launching && op.start() < call.end
               ? 2 * usual_launch
               : Scenario::as_it_was;
  });
}

Telling tell(const Case& found) {
  Us in_long_gaps = 0;
  for (const Instance& each : found.instances) in_long_gaps += each.duration > long_gap ? each.duration : 0;
  const bool few_and_long = in_long_gaps > found.total() / 2;
  const bool outlasts_the_gpu = found.covered > 0.6 * found.span();
  return {
      .title = "The GPU idles while the CPU works",
      .summary = fmt::format(
          "The GPU was empty for {} while the launching thread was busy elsewhere, in {} of up to {}",
          found.part_of_span(), counted(found.instances.size(), "gap"),
          time_text(found.instances.front().duration)),
      .fix = !few_and_long ? "The time is spread over many launches, as a framework's overhead is. " +
                                 fewer_launches(found.library())
             : outlasts_the_gpu
                 ? fmt::format(
                       "Make that work faster, do it beforehand, or share it among other processes: the gain "
                       "is with all of it gone. Only overlapping it with the GPU's gains at most {:.2f}x.",
                       found.span() / found.covered)
                 : "Launch the GPU's work first and do the CPU's while it runs, or move the CPU's to another "
                   "thread or process.",
      .with_abreast = few_and_long ? "`ab.host_task(fn, reads=..., writes=...)` runs it beside the kernels."
                                   : cheaper_launches_with_abreast(found),
      .assumption =
          "The gain for host-bound is a ceiling: it takes all the CPU's work out from between the launches.",
      .cheapens_launches = !few_and_long};
}

}  // namespace
}  // namespace host_bound_cause

const Cause host_bound{"host-bound", Cause::Rank::on_host, host_bound_cause::find, host_bound_cause::remove,
                       host_bound_cause::tell};

}  // namespace abreast::detail::explain
