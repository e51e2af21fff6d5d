// Numbers the parts, in an order that they may be submitted in. A host task or a callback cuts the program,
// and is a part by itself. A graph starts and ends as a whole, so work that a cut does not need, or that does
// not need it, goes in another part, as does work of another priority.

#include <algorithm>
#include <map>

#include "passes/passes.hpp"

namespace abreast::detail {
namespace {

// Nodes with equal keys share a part. No key falls along an edge, so sorting gives a valid order, and no path
// leaves a part and comes back.
struct Key {
  std::uint32_t last_cut = 0;  // that it follows
  std::uint32_t next_cut = 0;  // that follows it
  int changes = 0;             // of priority, on the way to it between those cuts
  int patience = 0;            // so that the more urgent go first
  int loans = 0;

  friend auto operator<=>(const Key&, const Key&) = default;
};

// A bit for each urgent node that directly needs lent work. Lent nodes have those that they lead to, and
// urgent ones those that they follow.
std::vector<std::uint8_t> loans_of(const Program& program) {
  constexpr int last_bit = 7;  // shared by the rest, which bounds the number of graphs
  const auto is_lent = [&](std::uint32_t node) { return program[node].priority == Priority::lent; };
  std::vector<std::uint8_t> loans(program.size());
  int next_bit = 0;
  for (std::uint32_t node = 0; node < program.size(); ++node) {
    if (program[node].priority != Priority::urgent) continue;
    const auto own = static_cast<std::uint8_t>(1U << next_bit);
    for (const Edge edge : program.follows(program[node])) {
      if (is_lent(edge.node)) loans[edge.node] |= own;
      loans[node] |= is_lent(edge.node) ? own : loans[edge.node];
    }
    if ((loans[node] & own) != 0) next_bit = std::min(next_bit + 1, last_bit);
  }
  for (std::uint32_t node = program.size(); node-- > 0;) {
    for (const Edge edge : program.follows(program[node])) {
      if (is_lent(node) && is_lent(edge.node)) loans[edge.node] |= loans[node];
    }
  }
  return loans;
}

void find_cuts(const Program& program, std::vector<Key>& keys) {
  for (std::uint32_t node = 0; node < program.size(); ++node) {
    Key& key = keys[node];
    key.next_cut = program.size() + 1;
    if (is<Callback, HostTask>(program[node].operation)) key.last_cut = key.next_cut = node + 1;
    for (const Edge edge : program.follows(program[node]))
      key.last_cut = std::max(key.last_cut, keys[edge.node].last_cut);
  }
  for (std::uint32_t node = program.size(); node-- > 0;) {
    for (const Edge edge : program.follows(program[node]))
      keys[edge.node].next_cut = std::min(keys[edge.node].next_cut, keys[node].next_cut);
  }
}

}  // namespace

Program split(Program program, const CostModel& /*model*/) {
  std::vector<Key> keys(program.size());
  find_cuts(program, keys);
  const std::vector<std::uint8_t> loans = loans_of(program);
  std::map<Key, std::uint32_t> parts;
  for (std::uint32_t node = 0; node < program.size(); ++node) {
    const Priority priority = program[node].priority;
    Key& key = keys[node];
    for (const Edge edge : program.follows(program[node])) {
      const Key& earlier = keys[edge.node];
      if (earlier.last_cut == key.last_cut && earlier.next_cut == key.next_cut)
        key.changes =
            std::max(key.changes, earlier.changes + (program[edge.node].priority != priority ? 1 : 0));
    }
    key.patience = -static_cast<int>(priority);
    // Along an edge, urgent nodes only gain loans and lent ones only lose them.
    key.loans = priority == Priority::urgent ? loans[node] : -loans[node];
    parts.try_emplace(key);
  }
  std::uint32_t next = 0;
  for (auto& [key, part] : parts) part = next++;
  for (std::uint32_t node = 0; node < program.size(); ++node) program.nodes()[node].part = parts[keys[node]];
  return program;
}

}  // namespace abreast::detail
