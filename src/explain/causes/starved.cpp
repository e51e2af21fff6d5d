#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "explain/cause.hpp"
#include "explain/occupancy.hpp"

namespace abreast::detail::explain {
namespace starved_cause {
namespace {

bool is_starved(const Model& model, const Op& op) {
  return op.why == Tie::room && op.is_kernel() && model.ops[op.blocker].is_wide() &&
         (model.is_narrow(op) || op.is_communication || op.duration() < 0.1 * (op.start() - op.ready));
}

std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = delays_from(model, Tie::room);
  std::erase_if(found, [&](const Instance& each) { return !is_starved(model, model.ops[each.op]); });
  return found;
}

// A priority is its stream's, so what follows it there passes too.
void remove(const Model& model, Scenario& scenario) {
  scenario.limit_ops(Tie::room, [&](const Op& op) {
    return is_starved(model, op) ? Scenario::no_wait : Scenario::as_it_was;
  });
  std::set<Index> streams;
  for (const Instance& each : find(model)) streams.insert(model.ops[each.op].stream());
  for (Index op = model.focus.first; op < model.focus.last; ++op) {
    if (streams.contains(model.ops[op].stream()) &&
        (is_starved(model, model.ops[op]) || !model.ops[op].is_wide()))
      scenario.head_starts[op] = INFINITY;
  }
}

std::string fix_for(const Library& library, bool priority_is_enough, Us block) {
  if (!priority_is_enough) {
    return fmt::format(
        "Launch it first{}. Priority cannot evict blocks, and these last about {}.",
        library.has_green_contexts ? ", or keep a few SMs free for it with a green context" : "",
        time_text(block));
  }
  return library.priority.empty()
             ? "Launch it first."
             : fmt::format("Launch it first, or on a stream from {}. It then waits for one block, about {}.",
                           library.priority, time_text(block));
}

Telling tell(const Case& found) {
  const Model& model = found.model;
  const Op& small = model.ops[found.instances.front().op];
  const Op& big = model.ops[small.blocker];
  const Us block = big.duration() / std::max(1.0, occupancy_of(*big.recorded, model.gpu).waves);
  const bool priority_is_enough = block < 0.1 * found.instances.front().duration &&
                                  model.stream_of(small).priority >= model.stream_of(big).priority;
  return {.title = "A small kernel waits behind a big one",
          .summary = fmt::format(
              "{}, which runs for {}, waited up to {} for room while {} filled the SMs; {} waited for {}",
              short_name(model.name_of(small)), time_text(small.duration()),
              time_text(found.instances.front().duration), short_name(model.name_of(big)),
              counted(found.instances.size(), "such launch"), found.part_of_span()),
          .fix = fix_for(found.library(), priority_is_enough, block),
          .with_abreast =
              !priority_is_enough
                  ? "`with ab.reserve(2):`, and `with ab.urgent():` around a launch through `ab.kernel`."
              : found.are_tasks()
                  ? "`with ab.urgent():`."
                  : "Under `abreast run`, `with ab.urgent():` gives any library's launch priority."};
}

}  // namespace
}  // namespace starved_cause

const Cause starved{"starved", Cause::Rank::on_gpu, starved_cause::find, starved_cause::remove,
                    starved_cause::tell};

}  // namespace abreast::detail::explain
