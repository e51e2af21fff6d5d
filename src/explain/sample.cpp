#include "explain/sample.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace abreast::detail::explain {
namespace {

Index number_in_the_trace(const Model& model, const Op& op) {
  return static_cast<Index>(op.recorded - model.trace->operations.data());
}

// Those that no call launched, such as moves of managed memory, go with the one before them.
std::optional<Model> model_of_calls(const Model& model, Interval calls) {
  constexpr double tolerated_pace = 0.03;
  std::vector<Index> operations;
  Interval part{none, 0};
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (op.call != none ? !calls.contains(op.call) : operations.empty() || part.last != number) continue;
    operations.push_back(number_in_the_trace(model, op));
    part = {std::min(part.first, number), number + 1};
  }
  if (operations.empty()) return std::nullopt;
  const double pace = model.span(part) / static_cast<double>(operations.size());
  if (std::abs(pace * model.focus.size() - model.focus_span) > tolerated_pace * model.focus_span)
    return std::nullopt;
  return build_model(*model.trace, operations,
                     {model.calls[calls.first].recorded, model.calls[calls.last].recorded}, true);
}

}  // namespace

std::optional<Model> sample_of(const Model& model, const Steps& steps) {
  constexpr std::size_t enough_steps = 8;
  constexpr std::size_t most_tries = 32;
  const std::size_t all = steps.starts.size();
  // A host's pace wanders, so other places are tried, and then longer samples.
  for (std::size_t count = std::max(enough_steps, many_operations / 4 * all / model.focus.size());
       4 * count <= all; count *= 4) {
    for (std::size_t first = count / 2; first + count < all; first += std::max(count, all / most_tries)) {
      if (auto sample = model_of_calls(model, {steps.starts[first], steps.starts[first + count]}))
        return sample;
    }
  }
  return std::nullopt;
}

void add_edges(Model& model) {
  std::vector<Index> operations;
  operations.reserve(model.ops.size());
  for (const Op& op : model.ops) operations.push_back(number_in_the_trace(model, op));
  const trace::Trace& trace = *model.trace;
  const Interval focus = std::exchange(model, {}).focus;
  model = build_model(trace, operations, {0, static_cast<Index>(trace.calls.size())}, true);
  model.focus_on(focus);
}

}  // namespace abreast::detail::explain
