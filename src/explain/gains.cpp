#include "explain/gains.hpp"

#include <algorithm>

#include "explain/figures.hpp"

namespace abreast::detail::explain {
namespace {

// What our recorder adds to a launch call, to the time after it, and to a kernel. See docs/explain.md.
constexpr Us added_to_a_launch = 2;
constexpr Us added_after_a_call = 0.5;
constexpr Us added_to_a_kernel = 0.25;

// The times at which the recorder says that it was working.
class OwnWork {
 public:
  explicit OwnWork(const trace::Trace& trace) {
    Union all;
    for (const trace::Overhead& each : trace.overheads) {
      if (each.kind != trace::Overhead::Kind::profiler) continue;
      all.add(us(each.start), us(each.end));
      sums_.emplace_back(us(each.start), all);
    }
  }

  Us between(Us from, Us to) const { return before(to) - before(from); }

 private:
  Us before(Us time) const {
    const auto later = std::ranges::upper_bound(sums_, time, {}, &std::pair<Us, Union>::first);
    if (later == sums_.begin()) return 0;
    const Union& sum = (later - 1)->second;
    return sum.length - std::max(0.0, sum.until - time);
  }

  std::vector<std::pair<Us, Union>> sums_;  // by their starts, each with all before it
};

// A faster host pays less than the usual amount.
Us without(Us time, Us usual) { return std::max(time / 2, time - usual); }

Scenario unrecorded(const Model& model) {
  Scenario scenario(model);
  if (!model.has_our_recorder()) return scenario;
  const OwnWork own(*model.trace);
  for (std::size_t edge = 0; edge < model.edges.size(); ++edge) {
    if (model.ties[edge] != Tie::gap && model.ties[edge] != Tie::cost) continue;
    const HostCall& call = model.calls[(model.edges[edge].to - model.call_start(0)) / 2];
    const bool is_a_gap = model.ties[edge] == Tie::gap;
    if (!is_a_gap && !call.is_plain_launch()) continue;
    Us& delay = scenario.delays[edge];
    const Us end = is_a_gap ? call.start : call.end;
    delay = std::max(0.0, delay - own.between(end - delay, end));
    // Between two launches of a compiled loop, nearly all the time is the recorder's.
    delay = is_a_gap ? std::max(delay / 5, delay - added_after_a_call) : without(delay, added_to_a_launch);
  }
  for (Index op = 0; op < model.ops.size(); ++op) {
    if (model.ops[op].is_kernel()) scenario.lengths[op] = without(scenario.lengths[op], added_to_a_kernel);
  }
  return scenario;
}

}  // namespace

Gains::Gains(const Model& model) : model_(model), replay_(model) {
  constexpr double tolerated_error = 0.03;
  const std::optional<Us> replayed = replay_.span(Scenario(model));
  if (!replayed || std::abs(*replayed - model.focus_span) > tolerated_error * model.focus_span) return;
  span_ = model.has_our_recorder() ? replay_.span(unrecorded(model)) : replayed;
}

std::optional<double> Gains::of(const std::function<void(Scenario&)>& change) const {
  if (!span_) return std::nullopt;
  Scenario scenario = unrecorded(model_);
  change(scenario);
  const std::optional<Us> span = replay_.span(scenario);
  if (!span) return std::nullopt;
  return *span > 0 ? *span_ / *span : 1;
}

}  // namespace abreast::detail::explain
