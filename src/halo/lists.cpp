#include "halo/lists.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace abreast::detail::halo {
namespace {

std::vector<Stretch> stretches_over(const Indices& sorted) {
  if (sorted.empty()) return {};
  std::vector<std::size_t> cuts;
  for (std::size_t each = 1; each < sorted.size(); ++each) {
    if (sorted[each] - sorted[each - 1] > 1) cuts.push_back(each);
  }
  std::ranges::sort(cuts, {}, [&](std::size_t cut) { return std::pair(sorted[cut - 1] - sorted[cut], cut); });
  cuts.resize(std::min(cuts.size(), Side::max_stretches - 1));
  cuts.push_back(sorted.size());
  std::ranges::sort(cuts);
  std::vector<Stretch> stretches;
  stretches.reserve(cuts.size());
  for (std::size_t first = 0; const std::size_t cut : cuts)
    stretches.push_back({static_cast<std::size_t>(sorted[std::exchange(first, cut)]),
                         static_cast<std::size_t>(sorted[cut - 1]) + 1});
  return stretches;
}

}  // namespace

Side::Side(const HaloLists& lists) {
  for (const auto& [peer, list] : lists) {
    if (!list.empty()) neighbours.push_back({peer, {nodes.size(), nodes.size() + list.size()}});
    nodes.insert(nodes.end(), list.begin(), list.end());
    const auto leaves_a_gap = [](std::int64_t node, std::int64_t next) { return next != node + 1; };
    has_a_run_for_each = has_a_run_for_each && std::ranges::adjacent_find(list, leaves_a_gap) == list.end();
  }
  const auto node_at = [&](std::int64_t place) { return nodes[static_cast<std::size_t>(place)]; };
  places.resize(nodes.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::sort(places, {}, [&](std::int64_t place) { return std::pair(node_at(place), place); });
  for (std::int64_t start = 0; const std::int64_t place : places) {
    if (distinct.empty() || distinct.back() != node_at(place)) {
      distinct.push_back(node_at(place));
      starts.push_back(start);
    }
    ++start;
  }
  starts.push_back(std::ssize(places));
  stretches = stretches_over(distinct);
  is_one_run = stretches.size() == 1 && nodes == distinct;
}

std::string problem_with(const HaloLists& send, const HaloLists& receive, int ranks) {
  for (const auto& [name, lists] : {std::pair("send", &send), std::pair("receive", &receive)}) {
    for (const auto& [peer, list] : *lists) {
      if (peer < 0 || peer >= ranks)
        return fmt::format(
            "{} names rank {}, but the ranks are 0 to {}. Leave out a neighbour that is not there.", name,
            peer, ranks - 1);
      if (!list.empty() && std::ranges::min(list) < 0)
        return fmt::format("{}[{}] has the index {}, which is out of range. Count nodes from 0.", name, peer,
                           std::ranges::min(list));
    }
  }
  Indices ghosts;
  for (const auto& [peer, list] : receive) ghosts.insert(ghosts.end(), list.begin(), list.end());
  std::ranges::sort(ghosts);
  const auto repeated = std::ranges::adjacent_find(ghosts);
  return repeated != ghosts.end()
             ? fmt::format("receive lists node {} twice. Give each ghost one owner.", *repeated)
             : "";
}

}  // namespace abreast::detail::halo
