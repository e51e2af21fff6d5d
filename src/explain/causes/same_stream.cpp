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
  std::vector<Instance> found = room_for_instances(model);
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if ((op.why == Tie::stream && follows_narrow(model, op)) || starts_a_chunk(model, op))
      found.push_back({op.start(), op.duration(), number, op.call});
  }
  return found;
}

void remove(const Model& model, Scenario& scenario) {
  scenario.take_off_their_streams(
      [&](const Op& op) { return follows_narrow(model, op) || starts_a_chunk(model, op); });
  for (const Tie tie : {Tie::order, Tie::turn}) {
    scenario.limit_ops(tie, [&](const Op& op) {
      return starts_a_chunk(model, op) ? Scenario::no_wait : Scenario::as_it_was;
    });
  }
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
  double filled = 0;
  Us in_kernels = 0;
  const auto is_a_kernel = [&](const Instance& each) { return found.model.ops[each.op].is_kernel(); };
  for (const Instance& each : found.instances) {
    in_kernels += is_a_kernel(each) ? each.duration : 0;
    filled += found.model.ops[each.op].fill * each.duration;
  }
  const bool tells_of_kernels =
      std::ranges::any_of(found.instances, is_a_kernel) && 2 * in_kernels >= found.total();
  std::optional<Case> some;
  if (!std::ranges::all_of(found.instances, is_a_kernel)) {
    std::erase_if(some.emplace(found).instances,
                  [&](const Instance& each) { return is_a_kernel(each) != tells_of_kernels; });
    some->covered = time_covered_by(*some);
  }
  const Case& told = some ? *some : found;
  if (!tells_of_kernels) return tell_of_uploads(told);
  return {
      .title = "Narrow kernels queue on one stream",
      .summary = fmt::format("{}, mostly {}, each waited for the one before on its stream. They ran for {}, "
                             "and each took {} of the SMs' room",
                             counted(told.instances.size(), "kernel"), told.main_name(), told.part_of_span(),
                             percent(filled, told.total())),
      .fix = found.library().streams.empty()
                 ? "Do those that share no data as one larger operation."
                 : fmt::format(
                       "Put those that share no data on streams of their own, by {}. Have each stream wait "
                       "for the work that makes its inputs, and wait for it before its results are used.",
                       found.library().streams),
      .with_abreast =
          found.are_tasks()
              ? "Launch them as they are in `with ab.concurrent():`, which finds the independent ones."
              : "`abreast run` overlaps those that it can prove independent, where their kernels come from "
                "nvcc, Numba or PyCUDA.",
      .assumes_independence = true};
}

}  // namespace
}  // namespace same_stream_cause

const Cause same_stream{"same-stream", Cause::Rank::after_other_gains, same_stream_cause::find,
                        same_stream_cause::remove, same_stream_cause::tell};

}  // namespace abreast::detail::explain
