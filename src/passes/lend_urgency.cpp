// Gives `lent` priority to all that an urgent node needs.

#include <algorithm>
#include <ranges>

#include "passes/passes.hpp"

namespace abreast::detail {

Program lend_urgency(Program program, const CostModel& /*model*/) {
  const std::span<Node> nodes = program.nodes();
  for (const Node& node : nodes | std::views::reverse) {
    if (node.priority == Priority::ordinary) continue;
    for (const Edge edge : program.follows(node))
      nodes[edge.node].priority = std::max(nodes[edge.node].priority, Priority::lent);
  }
  return program;
}

}  // namespace abreast::detail
