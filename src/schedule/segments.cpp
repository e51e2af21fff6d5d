#include "schedule/segments.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace abreast::detail {

// A node's key is the last cut that it follows and the first that follows it. Neither falls along a
// dependency, so sorting by key gives a valid order, and no path leaves a segment and comes back.
std::vector<std::vector<std::uint32_t>> split_into_segments(std::span<const SegmentNode> nodes) {
  const auto count = static_cast<std::uint32_t>(nodes.size());
  std::vector<std::uint32_t> last_before(count, 0);
  std::vector<std::uint32_t> first_after(count, count + 1);
  for (std::uint32_t node = 0; node < count; ++node) {
    if (nodes[node].cuts) last_before[node] = first_after[node] = node + 1;
    for (const std::uint32_t earlier : nodes[node].follows) {
      last_before[node] = std::max(last_before[node], last_before[earlier]);
    }
  }
  for (std::uint32_t node = count; node-- > 0;) {
    for (const std::uint32_t earlier : nodes[node].follows) {
      first_after[earlier] = std::min(first_after[earlier], first_after[node]);
    }
  }

  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::uint32_t>> by_key;
  for (std::uint32_t node = 0; node < count; ++node)
    by_key[{last_before[node], first_after[node]}].push_back(node);
  std::vector<std::vector<std::uint32_t>> segments;
  segments.reserve(by_key.size());
  for (auto& [key, members] : by_key) segments.push_back(std::move(members));
  return segments;
}

void lend_urgency(std::span<SegmentNode> nodes) {
  for (const SegmentNode& node : nodes | std::views::reverse) {
    if (node.priority == Priority::ordinary) continue;
    for (const std::uint32_t earlier : node.follows)
      nodes[earlier].priority = std::max(nodes[earlier].priority, Priority::lent);
  }

  constexpr int last_bit = 7;  // shared by the rest, which bounds the number of graphs
  int next_bit = 0;
  for (SegmentNode& node : nodes) {
    if (node.priority != Priority::urgent) continue;
    const auto own = static_cast<std::uint8_t>(1U << next_bit);
    for (const std::uint32_t earlier : node.follows) {
      if (nodes[earlier].priority == Priority::lent) nodes[earlier].loans |= own;
      node.loans |= nodes[earlier].priority == Priority::lent ? own : nodes[earlier].loans;
    }
    if ((node.loans & own) != 0) next_bit = std::min(next_bit + 1, last_bit);
  }
  for (const SegmentNode& node : nodes | std::views::reverse) {
    for (const std::uint32_t earlier : node.follows) {
      if (node.priority == Priority::lent && nodes[earlier].priority == Priority::lent)
        nodes[earlier].loans |= node.loans;
    }
  }
}

std::vector<std::vector<std::uint32_t>> split_by_priority(std::span<const SegmentNode> nodes,
                                                          std::span<const std::uint32_t> segment) {
  std::unordered_map<std::uint32_t, int> changes;  // of priority, on the way to a node
  std::map<std::tuple<int, int, int>, std::vector<std::uint32_t>> parts;
  for (const std::uint32_t number : segment) {
    const SegmentNode& node = nodes[number];
    int most = 0;
    for (const std::uint32_t earlier : node.follows) {
      const auto found = changes.find(earlier);
      if (found != changes.end())
        most = std::max(most, found->second + (nodes[earlier].priority != node.priority ? 1 : 0));
    }
    changes[number] = most;
    // Along a dependency, urgent nodes only gain loans and lent ones only lose them.
    const int loans = node.priority == Priority::urgent ? node.loans : -node.loans;
    parts[{most, -static_cast<int>(node.priority), loans}].push_back(number);
  }
  std::vector<std::vector<std::uint32_t>> ordered;
  ordered.reserve(parts.size());
  for (auto& [place, part] : parts) ordered.push_back(std::move(part));
  return ordered;
}

}  // namespace abreast::detail
