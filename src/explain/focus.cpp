#include "explain/focus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "explain/figures.hpp"
#include "explain/words.hpp"

namespace abreast::detail::explain {
namespace {

constexpr Index least_steady_ops = 16;

// A whole name is preferred, so that "step 1" does not take in "step 10".
std::optional<std::pair<Us, Us>> times_of_range(const trace::Trace& trace, const std::string& name) {
  for (const bool whole : {true, false}) {
    std::vector<bool> matches(trace.names.size());
    for (trace::Name each = 0; each < matches.size(); ++each)
      matches[each] =
          whole ? trace.names[each] == name : trace.names[each].find(name) != std::string_view::npos;
    std::optional<std::pair<Us, Us>> times;
    for (const trace::HostRange& range : trace.ranges) {
      if (!matches[range.name] || (!whole && range.kind != trace::HostRange::Kind::annotation)) continue;
      times = times
                  ? std::pair(std::min(times->first, us(range.start)), std::max(times->second, us(range.end)))
                  : std::pair(us(range.start), us(range.end));
    }
    if (times) return times;
  }
  return std::nullopt;
}

// Start-up is stalls that do not come back: each is far longer than any later one, and comes before the last
// new kernel. New kernels in the last quarter are taken for the program's ending.
Index end_of_start_up(const Model& model, Index first) {
  constexpr double far_longer = 3;
  constexpr double least_part_of_span = 0.2;
  const auto count = static_cast<Index>(model.ops.size());
  const Index steady_ops = std::max(least_steady_ops, count / 4);
  Index latest = first;
  std::unordered_set<trace::Name> seen;
  for (Index op = 0; op + steady_ops <= count; ++op) {
    if (seen.insert(model.ops[op].recorded->name).second) latest = std::min(op + 1, count - steady_ops);
  }
  // However short the program, its first kernel may have been compiled after its uploads.
  const auto first_kernel =
      static_cast<Index>(std::ranges::find_if(model.ops, &Op::is_kernel) - model.ops.begin());
  if (first_kernel + std::max<Index>(2, count / 4) <= count) latest = std::max(latest, first_kernel);

  const Us span = model.span({first, count});
  Us longest_later = 0;
  for (Index op = count - 1; op > first; --op) {
    const Us idle = model.ops[op].idle;
    if (op <= latest && idle > far_longer * longest_later && idle > span / 100) {
      Us stalled = 0;
      for (Index earlier = first + 1; earlier <= op; ++earlier)
        stalled += model.ops[earlier].idle > far_longer * longest_later ? model.ops[earlier].idle : 0;
      return stalled >= least_part_of_span * span ? op : first;
    }
    longest_later = std::max(longest_later, idle);
  }
  return first;
}

// A warm-up loads each kernel, and is waited for before they are all launched again.
Index end_of_warm_up(const Model& model, Index first) {
  std::unordered_set<trace::Name> loaded;
  Index after = first;
  for (Index op = first; op < model.ops.size(); ++op) {
    if (model.ops[op].call == none || model.calls[model.ops[op].call].kind != CallKind::load) continue;
    loaded.insert(model.ops[op].recorded->name);
    after = op + 1;
  }
  if (loaded.empty() || after == model.ops.size() || model.ops[after].call == none) return first;
  const Index before = model.calls[model.ops[after].call].previous;
  for (const Op& op : std::span(model.ops).subspan(after)) loaded.erase(op.recorded->name);
  return loaded.empty() && before != none && model.calls[before].kind == CallKind::wait_for_device ? after
                                                                                                   : first;
}

}  // namespace

Interval chosen_part(const Model& model, const ExplainOptions& options) {
  const auto launched = options.range.empty() ? std::nullopt : times_of_range(*model.trace, options.range);
  if (!options.range.empty() && !launched) return {};
  Interval part{none, 0};
  for (Index number = 0; number < model.ops.size(); ++number) {
    const Op& op = model.ops[number];
    if (op.start() < 1000 * options.from_ms.value_or(0) ||
        op.start() > 1000 * options.to_ms.value_or(INFINITY))
      continue;
    if (launched && (op.call == none || model.calls[op.call].start < launched->first ||
                     model.calls[op.call].start > launched->second))
      continue;
    part = {std::min(part.first, number), number + 1};
  }
  return part.last == 0 ? Interval{} : part;
}

// Profilers write each thread's events in turn, so a file that is cut off has holes throughout. A process
// numbers its calls, and a hole shows as an idle GPU and a leap in those numbers.
Interval longest_whole_stretch(const Model& model, Interval part) {
  constexpr std::int64_t least_leap = 200;
  const auto step_to = [&](Index op) {
    const std::int64_t from = model.ops[op - 1].recorded->correlation;
    const std::int64_t to = model.ops[op].recorded->correlation;
    return from > 0 && to > from ? to - from : 0;
  };
  std::vector<std::int64_t> steps{0};
  for (Index op = part.first + 1; op < part.last; ++op) steps.push_back(step_to(op));
  const std::int64_t usual = decile(std::move(steps), 9);

  Interval longest;
  for (Index first = part.first, op = first + 1; op <= part.last; ++op) {
    const bool is_hole = op < part.last && model.ops[op].idle > slow_launch_interval &&
                         step_to(op) > least_leap && step_to(op) / 20 > usual;
    if (!is_hole && op < part.last) continue;
    if (op - first > longest.size()) longest = {first, op};
    first = op;
  }
  return longest;
}

// What lies outside the steps is kept while it is too short to matter.
Interval steady_part(const Model& model, Index first, const Steps& steps) {
  Interval steady{std::max(end_of_start_up(model, first), end_of_warm_up(model, first)), model.focus.last};
  if (!steps.are_found() || steps.ops.last < std::max(steady.first, steps.ops.first) + least_steady_ops)
    return steady;
  const auto narrow_to = [&](Interval part) {
    if (model.span(part) < 0.95 * model.span(steady)) steady = part;
  };
  if (steps.ops.first > steady.first) narrow_to({steps.ops.first, steady.last});
  narrow_to({steady.first, steps.ops.last});
  return steady;
}

// PyTorch's profiler makes its first buffer inside the first launch, which takes a few milliseconds.
Index end_of_profiler_start_up(const Model& model) {
  const auto count = static_cast<Index>(model.ops.size());
  const auto own =
      std::ranges::find(model.trace->overheads, trace::Overhead::Kind::profiler, &trace::Overhead::kind);
  if (own == model.trace->overheads.end() ||
      us(own->end) - std::max(us(own->start), model.ops.front().start()) < model.span({0, count}) / 50)
    return 0;
  const auto after = static_cast<Index>(std::ranges::lower_bound(model.ops, us(own->end), {}, &Op::start) -
                                        model.ops.begin());
  return after <= 2 && after + 1 < count ? after : 0;
}

std::string why_nothing_was_chosen(const trace::Trace& trace, const ExplainOptions& options) {
  constexpr std::size_t most_names = 10;
  if (!options.range.empty() && !times_of_range(trace, options.range)) {
    std::set<std::string> names;
    for (const trace::HostRange& range : trace.ranges) {
      if (range.kind == trace::HostRange::Kind::annotation && names.size() < most_names)
        names.insert(clipped(trace.names[range.name], 80));
    }
    return fmt::format("The trace has no range named \"{}\". {}", trace::printable(options.range),
                       names.empty() ? "Mark one with NVTX, or with torch.profiler.record_function."
                                     : fmt::format("Its ranges include \"{}\".", fmt::join(names, "\", \"")));
  }
  return fmt::format(
      "No GPU work is in the part that was chosen. The operations start from {:.3f} to {:.3f} ms.",
      us(trace.operations.front().start) / 1000, us(trace.operations.back().start) / 1000);
}

}  // namespace abreast::detail::explain
