#include "explain/steps.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace abreast::detail::explain {
namespace {

constexpr Index fewest_steps = 3;

using Token = std::uint64_t;

// Streams are left out, since some programs make new ones for each step.
std::vector<Token> tokens_of(const Model& model, Interval calls) {
  std::vector<Token> tokens;
  tokens.reserve(calls.size());
  for (const HostCall& call : std::span(model.calls).subspan(calls.first, calls.size())) {
    const trace::ApiCall& recorded = model.trace->calls[call.recorded];
    const trace::Name name = call.first_op != none ? model.ops[call.first_op].recorded->name : recorded.name;
    const Token place = (Token{recorded.site} << 32 | recorded.repeated) * 0x9E3779B97F4A7C15;
    tokens.push_back(place + 2 * Token{name} + (call.kind == CallKind::load ? 1 : 0));
  }
  return tokens;
}

// For each shift, how far a sequence goes on equalling itself, shifted by that much. Gusfield's Z-algorithm.
template <class Iterator>
std::vector<Index> matches_of(const Iterator& first, Index size) {
  std::vector<Index> lengths(size + 1);
  for (Index shift = 1, left = 0, right = 0; shift < size; ++shift) {
    Index& length = lengths[shift] = shift < right ? std::min(right - shift, lengths[shift - left]) : 0;
    while (shift + length < size && first[length] == first[shift + length]) ++length;
    if (shift + length > right) left = shift, right = shift + length;
  }
  return lengths;
}

// The first period of the longest run of repeats that has a whole period on each side of the anchor.
std::span<const Token> pattern_at(std::span<const Token> tokens, Index anchor) {
  const auto size = static_cast<Index>(tokens.size());
  const std::vector<Index> ahead = matches_of(tokens.begin() + anchor, size - anchor);
  const std::vector<Index> behind = matches_of(tokens.rend() - anchor, anchor);
  std::span<const Token> best;
  double longest = 0;
  // Rolling hashes of the period on each side, since comparing those for each length would be quadratic.
  constexpr Token base = 0x100000001B3;
  Token before = 0;
  Token after = 0;
  Token power = 1;
  for (Index period = 1; period <= std::min(size - anchor, anchor); ++period) {
    before += tokens[anchor - period] * std::exchange(power, power * base);
    after = after * base + tokens[anchor + period - 1];
    const Index run = ahead[period] + behind[period] + 2 * period;
    // A longer period must explain clearly more, or it would be a multiple of the step.
    if (before != after || 2 * run < 5 * period || run < 1.1 * longest) continue;
    if (!std::ranges::equal(tokens.subspan(anchor - period, period), tokens.subspan(anchor, period)))
      continue;
    longest = run;
    best = tokens.subspan(anchor - period - behind[period], period);
  }
  return best;
}

std::vector<Index> starts_of(std::span<const Token> pattern, std::span<const Token> tokens) {
  std::vector<Token> both(pattern.begin(), pattern.end());
  both.insert(both.end(), tokens.begin(), tokens.end());
  const std::vector<Index> lengths = matches_of(both.begin(), static_cast<Index>(both.size()));
  const auto period = static_cast<Index>(pattern.size());
  std::vector<Index> starts;
  for (Index place = 0; period != 0 && place < tokens.size();) {
    const Index left = static_cast<Index>(tokens.size()) - place;
    const bool follows_a_step = !starts.empty() && starts.back() + period == place;
    const bool starts_here = lengths[period + place] >= (follows_a_step ? std::min(period, left) : period);
    if (starts_here) starts.push_back(place);
    place += starts_here ? period : 1;
  }
  return starts;
}

bool hold_most_of_the_work(const Model& model, Interval part, Steps& steps) {
  std::vector<bool> is_in_a_step(model.calls.size() + steps.calls);
  for (const Index start : steps.starts) std::fill_n(is_in_a_step.begin() + start, steps.calls, true);
  steps.ops = {none, 0};
  Index count = 0;
  Us inside = 0;
  Us outside = 0;
  for (Index number = part.first; number < part.last; ++number) {
    const Op& op = model.ops[number];
    const bool is_inside = op.call != none && is_in_a_step[op.call];
    if (op.is_kernel()) (is_inside ? inside : outside) += op.duration();
    if (is_inside) ++count, steps.ops = {std::min(steps.ops.first, number), number + 1};
  }
  return 2 * count >= part.size() && inside >= outside;
}

// An anchor may fall on a step that differs from the rest, so others are tried.
Steps steps_in(const Model& model, Interval part) {
  const Interval calls = model.calls_that_launch(part);
  const std::vector<Token> tokens = tokens_of(model, calls);
  Steps best;
  const auto covered = [](const Steps& steps) { return steps.starts.size() * steps.calls; };
  for (const double place : {0.5, 0.7, 0.35}) {
    if (covered(best) >= tokens.size() * 3 / 4) break;
    const auto pattern = pattern_at(tokens, static_cast<Index>(place * static_cast<double>(tokens.size())));
    Steps steps{starts_of(pattern, tokens), static_cast<Index>(pattern.size()), {}};
    if (steps.starts.size() >= fewest_steps && covered(steps) > covered(best)) best = std::move(steps);
  }
  for (Index& start : best.starts) start += calls.first;
  return best.are_found() && hold_most_of_the_work(model, part, best) ? best : Steps{};
}

}  // namespace

std::size_t Steps::count_in_focus(const Model& model) const {
  return static_cast<std::size_t>(std::ranges::count_if(starts, [&](Index start) {
    return start + calls > model.focus_calls.first && start < model.focus_calls.last;
  }));
}

// A loop that only sets things up may have the most launches, and the main one the most time.
Steps find_steps(const Model& model) {
  Steps best = steps_in(model, model.focus);
  if (!best.are_found()) return best;
  for (const Interval rest :
       {Interval{model.focus.first, best.ops.first}, Interval{best.ops.last, model.focus.last}}) {
    if (rest.size() == 0 || model.span(rest) <= model.span(best.ops)) continue;
    Steps other = steps_in(model, rest);
    if (other.are_found() && model.span(other.ops) > model.span(best.ops)) best = std::move(other);
  }
  return best;
}

}  // namespace abreast::detail::explain
