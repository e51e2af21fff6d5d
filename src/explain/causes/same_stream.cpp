#include <fmt/core.h>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace same_stream_cause {
namespace {

// A graph states its dependencies, and communication needs its data.
bool queues_behind_narrow(const Model& model, const Op& op) {
  const auto could_move = [&](const Op& each) {
    return model.is_narrow(each) && !each.is_communication && !model.is_in_graph(each);
  };
  return op.why == Tie::stream && could_move(op) && could_move(model.ops[op.previous]);
}

std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found;
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (queues_behind_narrow(model, op)) found.push_back({op.start(), op.duration(), number, op.call});
  }
  return found;
}

void remove(const Model& model, Scenario& scenario) {
  scenario.limit_ops(Tie::stream, [&](const Op& op) {
    return queues_behind_narrow(model, op) ? Scenario::no_wait : Scenario::as_it_was;
  });
}

Telling tell(const Case& found) {
  double filled = 0;
  for (const Instance& each : found.instances) filled += found.model.ops[each.op].fill * each.duration;
  return {
      .title = "Narrow kernels queue on one stream",
      .summary = fmt::format("{}, mostly {}, each waited for the one before on its stream. They ran for {}, "
                             "and each took {} of the SMs' room",
                             counted(found.instances.size(), "kernel"), found.main_name(),
                             found.part_of_span(), percent(filled, found.total())),
      .fix =
          "Put those that share no data on streams of their own. If each needs the last one's result, fuse "
          "them or give them larger grids.",
      .with_abreast = "Launch them as they are in `with ab.concurrent():`, which finds the independent ones.",
      .assumes_independence = true};
}

}  // namespace
}  // namespace same_stream_cause

const Cause same_stream{"same-stream", Cause::Rank::after_other_gains, same_stream_cause::find,
                        same_stream_cause::remove, same_stream_cause::tell};

}  // namespace abreast::detail::explain
