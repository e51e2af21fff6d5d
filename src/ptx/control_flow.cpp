#include "ptx/control_flow.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

namespace abreast::detail::ptx {

// Blocks may reuse a label's name, so a branch is taken to go to every label of that name.
ControlFlow::ControlFlow(const Function& function) : next_(function.statements.size() + 1) {
  const auto end = static_cast<std::uint32_t>(function.statements.size());
  std::unordered_map<std::string_view, std::vector<std::uint32_t>> places;
  for (const Label& label : function.labels)
    places[label.name].push_back(static_cast<std::uint32_t>(label.statement));

  for (std::uint32_t at = 0; at < end; ++at) {
    const Statement& statement = function.statements[at];
    std::vector<std::uint32_t>& next = next_[at];
    const auto go_to = [&](Tokens names) {
      for (const Token& name : names) std::ranges::copy(places[name.text], std::back_inserter(next));
    };
    if (statement.opcode == "bra") go_to(statement.operands);
    if (statement.opcode == "brx" && !statement.operands.empty()) {
      for (const std::uint32_t list : places[statement.operands.back().text]) {
        if (list != end) go_to(function.statements[list].operands);
      }
    }
    if (is_one_of(statement.opcode, "ret exit")) next.push_back(end);
    if (next.empty() || !statement.guard.empty()) next.push_back(at + 1);
  }
  find_reunions();
}

// Cooper, Harvey and Kennedy's iteration, on the reversed graph.
void ControlFlow::find_reunions() {
  const auto end = static_cast<std::uint32_t>(next_.size() - 1);
  std::vector<std::vector<std::uint32_t>> before(next_.size());
  for (std::uint32_t at = 0; at < end; ++at) {
    for (const std::uint32_t next : next_[at]) before[next].push_back(at);
  }

  std::vector<std::uint32_t> post_order;
  std::vector<std::uint32_t> rank(next_.size(), nowhere);
  rank[end] = 0;
  for (std::vector<std::uint32_t> path{end}; !path.empty();) {
    std::vector<std::uint32_t>& left = before[path.back()];
    if (left.empty()) {
      rank[path.back()] = static_cast<std::uint32_t>(post_order.size());
      post_order.push_back(path.back());
      path.pop_back();
      continue;
    }
    if (rank[left.back()] == nowhere) rank[path.emplace_back(left.back())] = 0;
    left.pop_back();
  }

  reunion_.assign(next_.size(), nowhere);
  reunion_[end] = end;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (std::size_t place = post_order.size() - 1; place-- != 0;) {
      std::uint32_t common = nowhere;
      for (std::uint32_t next : next_[post_order[place]]) {
        if (reunion_[next] == nowhere) continue;
        if (common == nowhere) common = next;
        while (common != next) {
          std::uint32_t& earlier = rank[common] < rank[next] ? common : next;
          earlier = reunion_[earlier];
        }
      }
      has_changed = std::exchange(reunion_[post_order[place]], common) != common || has_changed;
    }
  }
}

std::vector<std::uint32_t> ControlFlow::decided_by(std::uint32_t fork) const {
  std::vector<bool> is_seen(next_.size());
  is_seen.back() = true;
  std::vector<std::uint32_t> found;
  const auto add_after = [&](std::uint32_t at) {
    for (const std::uint32_t next : next_[at]) {
      if (next == reunion_[fork] || is_seen[next]) continue;
      is_seen[next] = true;
      found.push_back(next);
    }
  };
  add_after(fork);
  for (std::size_t done = 0; done != found.size();) add_after(found[done++]);
  return found;
}

}  // namespace abreast::detail::ptx
