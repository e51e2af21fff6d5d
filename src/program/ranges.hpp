#pragma once

#include <algorithm>
#include <vector>

#include "program/access.hpp"

namespace abreast::detail {

/// The same bytes, in order, with those that overlap or touch as one.
inline std::vector<Range> merged(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  std::vector<Range> apart;
  for (const Range range : ranges) {
    if (apart.empty() || apart.back().end < range.begin) apart.push_back(range);
    apart.back().end = std::max(apart.back().end, range.end);
  }
  return apart;
}

}  // namespace abreast::detail
