#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "explain/cause.hpp"

namespace abreast::detail::explain {
namespace separate_contexts_cause {
namespace {

// It became ready while another context's work was running.
bool is_contested(const Model& model, Index number) {
  constexpr Index furthest_back = 16;
  const Op& op = model.ops[number];
  const auto earlier = std::span(model.ops).first(number).last(std::min(number, furthest_back));
  return !op.is_transfer() && std::ranges::any_of(earlier, [&](const Op& other) {
    return !other.is_transfer() && other.end() > op.ready && !model.share_a_context(op, other);
  });
}

// Under MPS, contexts run side by side, and few such operations wait.
std::vector<Instance> find(const Model& model) {
  std::vector<Instance> found = delays_from(model, Tie::context);
  std::size_t contested = 0;
  for (Index op = model.focus.first; op < model.focus.last && !found.empty(); ++op)
    contested += is_contested(model, op) && !model.ops[op].waited_its_turn() ? 1 : 0;
  if (found.size() < contested / 2) found.clear();
  return found;
}

using Context = std::pair<std::int64_t, std::int64_t>;

Context context_of(const Model& model, Index op) {
  return {model.stream_of(model.ops[op]).process, model.stream_of(model.ops[op]).context};
}

// A kernel's recorded time includes the slices that went to other contexts, which are taken to be equal.
void remove(const Model& model, Scenario& scenario) {
  scenario.limit_ops(Tie::context, [](const Op&) { return Scenario::no_wait; });
  std::vector<std::tuple<Us, bool, Index>> moments;  // an operation's start or, with true, its end
  for (Index op = model.focus.first; op < model.focus.last; ++op) {
    if (model.ops[op].is_transfer()) continue;
    moments.emplace_back(model.ops[op].start(), false, op);
    moments.emplace_back(model.ops[op].end(), true, op);
  }
  std::ranges::sort(moments);
  std::map<Context, std::size_t> running;
  std::vector<Us> started(model.ops.size());
  Us now = 0;
  Us own_time = 0;
  for (const auto& [time, ends, op] : moments) {
    own_time +=
        (time - std::exchange(now, time)) / static_cast<double>(std::max<std::size_t>(running.size(), 1));
    const auto context = running.try_emplace(context_of(model, op)).first;
    if (!ends) {
      ++context->second;
      started[op] = own_time;
      continue;
    }
    scenario.lengths[op] = std::min(scenario.lengths[op], own_time - started[op]);
    if (--context->second == 0) running.erase(context);
  }
}

Telling tell(const Case& found) {
  const Model& model = found.model;
  std::set<Context> contexts;
  for (Index op = model.focus.first; op < model.focus.last; ++op) contexts.insert(context_of(model, op));
  const bool has_processes = contexts.begin()->first != contexts.rbegin()->first;
  return {.title = has_processes ? "Processes take turns on the GPU" : "Contexts take turns on the GPU",
          .summary =
              fmt::format("The GPU runs one of its {} at a time: {} waited for another's turn to end, for {}",
                          counted(contexts.size(), "context"), counted(found.instances.size(), "operation"),
                          found.part_of_span()),
          .fix = has_processes
                     ? "Start the Multi-Process Service (nvidia-cuda-mps-control -d), or do the work in one "
                       "process with a stream each."
                     : fmt::format("Share the primary context, with a stream for each thread: {}.",
                                   &found.library() == &pycuda
                                       ? "`device.retain_primary_context()` in place of `make_context()`"
                                       : "cuDevicePrimaryCtxRetain in place of cuCtxCreate"),
          .with_abreast = "All threads of a process share one runtime and its context."};
}

}  // namespace
}  // namespace separate_contexts_cause

const Cause separate_contexts{"separate-contexts", Cause::Rank::on_gpu, separate_contexts_cause::find,
                              separate_contexts_cause::remove, separate_contexts_cause::tell};

}  // namespace abreast::detail::explain
