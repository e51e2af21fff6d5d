#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schedule/mark.hpp"

namespace abreast::detail {

struct SegmentNode {
  bool cuts = false;                   // a host task or a callback, which no graph can hold
  std::vector<std::uint32_t> follows;  // earlier nodes
  Priority priority = Priority::ordinary;
  /// A bit for each urgent node that directly needs lent work. Lent nodes have those that they lead to, and
  /// urgent ones those that they follow.
  std::uint8_t loans = 0;
};

/// Splits a plan at the nodes that cut, each of which stands alone. Work that a cut does not need, or that
/// does not need it, goes in another segment, so that the two overlap. Segments come in a valid order, and
/// list their nodes in program order.
std::vector<std::vector<std::uint32_t>> split_into_segments(std::span<const SegmentNode> nodes);

/// Gives `lent` priority to all that an urgent node needs.
void lend_urgency(std::span<SegmentNode> nodes);

/// Splits one segment into parts of one priority and one set of loans each, since a graph starts and ends as
/// a whole. In a valid order, with the more urgent first where there is a choice.
std::vector<std::vector<std::uint32_t>> split_by_priority(std::span<const SegmentNode> nodes,
                                                          std::span<const std::uint32_t> segment);

}  // namespace abreast::detail
