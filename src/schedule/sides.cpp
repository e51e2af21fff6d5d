#include "schedule/sides.hpp"

#include <algorithm>
#include <bitset>

namespace abreast::detail {
namespace {

constexpr std::size_t max_heavy = 256;

struct Pair {
  std::uint32_t earlier = 0;
  std::uint32_t later = 0;
};

std::vector<Pair> independent_heavy_pairs(std::span<const SideNode> nodes) {
  std::vector<std::bitset<max_heavy>> after(nodes.size());  // the heavy tasks that a node is or follows
  std::vector<std::uint32_t> heavy;
  std::vector<Pair> pairs;
  for (std::uint32_t number = 0; number < nodes.size() && heavy.size() < max_heavy; ++number) {
    for (const std::uint32_t earlier : nodes[number].follows) after[number] |= after[earlier];
    if (nodes[number].heavy_kernel == nullptr) continue;
    for (std::size_t other = 0; other < heavy.size(); ++other) {
      if (!after[number][other]) pairs.push_back({heavy[other], number});
    }
    after[number].set(heavy.size());
    heavy.push_back(number);
  }
  return pairs;
}

}  // namespace

std::vector<Side> choose_sides(std::span<const SideNode> nodes) {
  std::vector<Side> sides(nodes.size(), Side::both);
  const std::vector<Pair> pairs = independent_heavy_pairs(nodes);
  const auto kernel = [&](std::uint32_t number) { return nodes[number].heavy_kernel; };
  const auto mixed =
      std::ranges::find_if(pairs, [&](Pair pair) { return kernel(pair.earlier) != kernel(pair.later); });

  for (const auto [earlier, later] : pairs) {
    if (mixed != pairs.end()) {
      const bool earlier_is_first = kernel(earlier) == kernel(mixed->earlier);
      if (earlier_is_first == (kernel(later) == kernel(mixed->earlier))) continue;
      sides[earlier] = earlier_is_first ? Side::first : Side::second;
      sides[later] = earlier_is_first ? Side::second : Side::first;
    } else if (sides[later] == Side::both) {
      if (sides[earlier] == Side::both) sides[earlier] = Side::first;
      sides[later] = sides[earlier] == Side::first ? Side::second : Side::first;
    }
  }
  return sides;
}

}  // namespace abreast::detail
