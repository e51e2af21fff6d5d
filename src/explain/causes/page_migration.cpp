#include <fmt/core.h>

#include <algorithm>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace page_migration_cause {
namespace {

// Between two moves that are closer than this, the kernel is taken to be waiting for its next fault.
constexpr Us longest_fault = 100;

// Each is the time that a kernel lost to one move. That is the last kernel to have started before it.
std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found;
  Index kernel = none;
  Us stalled_until = 0;
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (op.is_kernel()) {
      kernel = number;
      stalled_until = op.start();
    }
    if (!op.recorded->is_migration || kernel == none) continue;
    const Us from = op.start() - stalled_until < longest_fault ? stalled_until : op.start();
    const Us to = std::min(op.end(), model.ops[kernel].end());
    if (to <= std::max(from, op.start())) continue;
    found.push_back({from, to - from, kernel, model.ops[kernel].call});
    stalled_until = to;
  }
  return found;
}

double bytes_moved(const Model& model) {
  double bytes = 0;
  for (Index op = model.focus.first; op < model.focus.last; ++op)
    bytes += model.ops[op].recorded->is_migration ? static_cast<double>(model.ops[op].recorded->size) : 0;
  return bytes;
}

// The same bytes must still cross the bus, ahead of each kernel.
void remove(const Model& model, Scenario& scenario) {
  const Case stalls{model, find(model)};
  const double part_left = std::min(1.0, bytes_moved(model) / pinned_bytes_a_us(model) / stalls.total());
  for (const Instance& each : stalls.instances)
    scenario.lengths[each.op] = std::max(0.0, scenario.lengths[each.op] - (1 - part_left) * each.duration);
  for (Index op = model.focus.first; op < model.focus.last; ++op) {
    if (model.ops[op].recorded->is_migration) scenario.lengths[op] = 0;
  }
  for (const Tie tie : {Tie::nothing_known, Tie::stream, Tie::engine})
    scenario.limit_ops(tie, [](const Op& op) { return op.recorded->is_migration ? 0 : Scenario::as_it_was; });
}

Telling tell(const Case& found) {
  return {.title = "Kernels wait for managed memory to be moved",
          .summary = fmt::format(
              "{} faulted on pages that were elsewhere. {:.1f} MB came in {}, which held kernels up for {}",
              found.main_name(), bytes_moved(found.model) / 1e6, counted(found.instances.size(), "move"),
              found.part_of_span()),
          .fix = if_it_has(found.library().prefetch, "Call {} on the kernel's stream before the launch. ") +
                 "Keep the host from touching those arrays between kernels, or use plain device memory and "
                 "explicit copies.",
          .with_abreast = "`ab.array` keeps its data in the GPU's own memory.",
          .assumption =
              "A kernel is taken to stand still while its pages move, and between moves that are under 0.1 "
              "ms apart."};
}

}  // namespace
}  // namespace page_migration_cause

const Cause page_migration{"page-migration", Cause::Rank::on_gpu, page_migration_cause::find,
                           page_migration_cause::remove, page_migration_cause::tell};

}  // namespace abreast::detail::explain
