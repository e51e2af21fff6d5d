#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace abreast::detail {

struct SegmentNode {
  bool cuts = false;                   // a host task or a callback, which no graph can hold
  std::vector<std::uint32_t> follows;  // earlier nodes
};

/// Splits a plan at the nodes that cut, each of which stands alone. Work that a cut does not need, or that
/// does not need it, goes in another segment, so that the two overlap. Segments come in a valid order, and
/// list their nodes in program order.
std::vector<std::vector<std::uint32_t>> split_into_segments(std::span<const SegmentNode> nodes);

}  // namespace abreast::detail
