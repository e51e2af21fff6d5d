#include <fmt/core.h>

#include "explain/cause.hpp"
#include "explain/host_calls.hpp"

namespace abreast::detail::explain {
namespace same_stream_cause {
namespace {

// A graph states its dependencies, and communication needs its data.
bool follows_narrow(const Model& model, const Op& op) {
  const auto could_move = [&](const Op& each) {
    return model.is_narrow(each) && !each.is_communication && !model.is_in_graph(each);
  };
  return op.previous != none && could_move(op) && could_move(model.ops[op.previous]);
}

// The kernels that follow an upload plainly need it, but it may need nothing of the chunk before.
bool starts_a_chunk(const Model& model, const Op& op) {
  const auto uploads = [](const Op& each) {
    return each.recorded->direction == Operation::Direction::upload;
  };
  return op.why == Tie::stream && uploads(op) && is_large_pinned(op) && !model.is_in_graph(op) &&
         !uploads(model.ops[op.previous]);
}

std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found;
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if ((op.why == Tie::stream && follows_narrow(model, op)) || starts_a_chunk(model, op))
      found.push_back({op.start(), op.duration(), number, op.call});
  }
  return found;
}

void remove(const Model& model, Scenario& scenario) {
  scenario.limit_ops(Tie::stream, [&](const Op& op) {
    return follows_narrow(model, op) || starts_a_chunk(model, op) ? Scenario::no_wait : Scenario::as_it_was;
  });
  scenario.limit_ops(Tie::order, [&](const Op& op) {
    return starts_a_chunk(model, op) ? Scenario::no_wait : Scenario::as_it_was;
  });
}

Telling tell_of_uploads(const Case& uploads) {
  return {
      .title = "Copies and kernels queue on one stream",
      .summary = fmt::format("{} from pinned memory each waited for the work before it on its stream, though "
                             "copies have engines of their own. They ran for {}",
                             counted(uploads.instances.size(), "upload"), uploads.part_of_span()),
      .fix =
          "Give each chunk's upload, kernels and download a stream and a buffer of their own, so that the "
          "next chunk goes up while this one is worked on.",
      .with_abreast = "`ab.copy` each chunk to its own slice of an array; disjoint slices overlap.",
      .assumes_independence = true};
}

Telling tell(const Case& found) {
  Case kernels{found.model, {}};
  Case uploads{found.model, {}};
  double filled = 0;
  for (const Instance& each : found.instances) {
    (found.model.ops[each.op].is_kernel() ? kernels : uploads).instances.push_back(each);
    filled += found.model.ops[each.op].fill * each.duration;
  }
  if (kernels.instances.empty() || uploads.total() > kernels.total()) return tell_of_uploads(uploads);
  return {
      .title = "Narrow kernels queue on one stream",
      .summary = fmt::format("{}, mostly {}, each waited for the one before on its stream. They ran for {}, "
                             "and each took {} of the SMs' room",
                             counted(kernels.instances.size(), "kernel"), kernels.main_name(),
                             kernels.part_of_span(), percent(filled, kernels.total())),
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
