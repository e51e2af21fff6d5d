// Gives each node its SMs. Kernels that fill the device and can run at once get opposite sides, which count
// if the SMs are split.

#include <algorithm>
#include <bitset>

#include "passes/passes.hpp"

namespace abreast::detail {
namespace {

struct Pair {
  Node* earlier = nullptr;
  Node* later = nullptr;
};

const DeviceKernel* kernel_of(const Node* node) { return std::get<Launch>(node->operation).kernel; }

std::vector<Pair> independent_heavy_pairs(Program& program, std::uint32_t sms, float least_us) {
  std::vector<std::bitset<costs::most_heavy_kernels>> after;  // the heavy nodes that each is or follows
  std::vector<Node*> heavy;
  std::vector<Pair> pairs;
  after.reserve(program.size());
  for (Node& node : program.nodes()) {
    auto& own = after.emplace_back();
    for (const Edge edge : program.follows(node)) own |= after[edge.node];
    const auto* launch = std::get_if<Launch>(&node.operation);
    if (!node.may_move() || launch->grid.count() < sms || node.duration_us < least_us) continue;
    for (std::size_t other = 0; other < heavy.size(); ++other) {
      if (!own[other]) pairs.push_back({heavy[other], &node});
    }
    own.set(heavy.size());
    heavy.push_back(&node);
    if (heavy.size() == costs::most_heavy_kernels) break;
  }
  return pairs;
}

// One kernel against the others, where there are several.
void choose_sides(std::span<const Pair> pairs) {
  const auto mixed =
      std::ranges::find_if(pairs, [](Pair pair) { return kernel_of(pair.earlier) != kernel_of(pair.later); });
  for (const auto [earlier, later] : pairs) {
    if (mixed != pairs.end()) {
      const bool earlier_is_first = kernel_of(earlier) == kernel_of(mixed->earlier);
      if (earlier_is_first == (kernel_of(later) == kernel_of(mixed->earlier))) continue;
      earlier->side = earlier_is_first ? Side::first : Side::second;
      later->side = earlier_is_first ? Side::second : Side::first;
    } else if (later->side == Side::both) {
      if (earlier->side == Side::both) earlier->side = Side::first;
      later->side = earlier->side == Side::first ? Side::second : Side::first;
    }
  }
}

}  // namespace

Program share_sms(Program program, const CostModel& model) {
  // A kernel's duration may come from its other uses, so it only decides which pairs are preferred.
  std::vector<Pair> pairs = independent_heavy_pairs(program, model.sms, costs::heavy_us);
  if (pairs.empty()) pairs = independent_heavy_pairs(program, model.sms, unmeasured);
  choose_sides(pairs);
  for (Node& node : program.nodes()) {
    node.share = share_for(node.leads ? Priority::urgent : node.priority, needs_whole_gpu(node.operation),
                           model.reserved);
    if (model.split.first != 0 && node.side != Side::both)
      node.share = node.side == Side::first ? model.split.first : model.split.rest;
  }
  return program;
}

}  // namespace abreast::detail
