#include "explain/doings.hpp"

#include <algorithm>

namespace abreast::detail::explain {

std::vector<trace::HostRange> doings_of(const trace::Trace& trace, Index thread, trace::HostRange::Kind kind,
                                        Us from, Us to, std::size_t most) {
  std::vector<trace::HostRange> found;
  std::vector<const trace::HostRange*> open;
  trace::Time now = 0;
  const auto advance_to = [&](trace::Time time) {
    while (!open.empty() && now < time) {
      trace::HostRange stretch = *open.back();
      if (stretch.end <= time) open.pop_back();
      stretch.start = now;
      stretch.end = now = std::clamp(stretch.end, now, time);
      if (stretch.start < stretch.end && us(stretch.end) >= from && us(stretch.start) <= to &&
          found.size() < most)
        found.push_back(stretch);
    }
    now = time;
  };
  trace::Time outer_end = 0;
  for (const trace::HostRange& range :
       std::ranges::equal_range(trace.ranges, thread, {}, &trace::HostRange::thread)) {
    if (range.kind != kind || (kind == trace::HostRange::Kind::operation && range.start < outer_end))
      continue;
    outer_end = range.end;
    advance_to(range.start);
    open.push_back(&range);
  }
  advance_to(INT64_MAX);
  return found;
}

}  // namespace abreast::detail::explain
