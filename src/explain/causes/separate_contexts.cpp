#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace separate_contexts_cause {
namespace {

// Calls `visit` for each operation that became ready while another context's was running.
template <class Visit>
void for_each_contested(const Model& model, const Visit& visit) {
  constexpr Index furthest_back = 16;
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    for (Index other = number; other-- > number - std::min(number, furthest_back);) {
      if (op.is_transfer() || model.ops[other].is_transfer() || model.ops[other].end() <= op.ready ||
          model.share_a_context(op, model.ops[other]))
        continue;
      visit(number, other);
      break;
    }
  }
}

// Under MPS, contexts run side by side, and few such operations wait.
std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = delays_from(model, Tie::context);
  std::size_t contested = 0;
  if (!found.empty()) for_each_contested(model, [&](Index, Index) { ++contested; });
  if (found.size() < contested / 2) found.clear();
  return found;
}

// A kernel's recorded time includes the slices that went to the other context.
void remove(const Model& model, Scenario& scenario) {
  scenario.limit_ops(Tie::context, [](const Op&) { return Scenario::no_wait; });
  for_each_contested(model, [&](Index later, Index earlier) {
    const Us both = std::min(model.ops[later].end(), model.ops[earlier].end()) - model.ops[later].start();
    for (const Index op : {later, earlier}) {
      if (both > 0 && !model.ops[op].is_wide())
        scenario.lengths[op] = std::max(scenario.lengths[op] - both / 2, model.ops[op].length / 2);
    }
  });
}

Telling tell(const Case& found) {
  const Model& model = found.model;
  std::set<std::pair<std::int64_t, std::int64_t>> contexts;
  for (Index op = model.focus.first; op < model.focus.last; ++op)
    contexts.emplace(model.stream_of(model.ops[op]).process, model.stream_of(model.ops[op]).context);
  const bool has_processes = contexts.begin()->first != contexts.rbegin()->first;
  return {.title = has_processes ? "Processes take turns on the GPU" : "Contexts take turns on the GPU",
          .summary =
              fmt::format("The GPU runs one of its {} at a time: {} waited for another's turn to end, for {}",
                          counted(contexts.size(), "context"), counted(found.instances.size(), "operation"),
                          found.part_of_span()),
          .fix = has_processes
                     ? "Start the Multi-Process Service (nvidia-cuda-mps-control -d), or do the work in one "
                       "process with a stream each."
                     : "Share the primary context (cuDevicePrimaryCtxRetain; PyCUDA: pycuda.autoprimaryctx) "
                       "in place of cuCtxCreate, with a stream for each thread.",
          .with_abreast = "All threads of a process share one runtime and its context."};
}

}  // namespace
}  // namespace separate_contexts_cause

const Cause separate_contexts{"separate-contexts", Cause::Rank::on_gpu, separate_contexts_cause::find,
                              separate_contexts_cause::remove, separate_contexts_cause::tell};

}  // namespace abreast::detail::explain
