// Finds chains of short launches of one block each, and the fusions that can run them. A launch joins a chain
// if it follows the last member, and nothing else that the first does not. So a chain can start as a whole.

#include <algorithm>
#include <map>
#include <utility>

#include "passes/passes.hpp"

namespace abreast::detail {
namespace {

std::optional<Fusion> fusion_for(const Node& node) {
  const auto* launch = std::get_if<Launch>(&node.operation);
  return launch != nullptr && node.duration_us <= costs::short_us ? Fusion::of(*launch) : std::nullopt;
}

class Chains {
 public:
  explicit Chains(Program& program) : program_(program), chained_(program.steps.chained) {
    chained_.assign(program.size(), {});
    for (std::uint32_t node = 0; node < program.size(); ++node) {
      if (auto own = fusion_for(program[node]); own && !extends_a_chain(node, *own)) {
        chained_[node].head = node;
        fusions_.emplace(node, *std::move(own));
      }
    }
  }

  // Chains that have one fusion can share a launch, and there is less to compile.
  void share_fusions() {
    std::vector<Fusion>& shared = program_.steps.fusions;
    for (const auto& [head, own] : fusions_) {
      std::size_t number = 0;
      const bool is_a_chain = chained_[head].next != Chained::none;
      while (is_a_chain && number < shared.size() && !shared[number].absorb(own)) ++number;
      const bool is_fused = is_a_chain && number < costs::most_fusions;
      if (is_fused && number == shared.size()) shared.push_back(own);
      for (std::uint32_t node = head; node != Chained::none;) {
        Chained& member = chained_[std::exchange(node, chained_[node].next)];
        member.fusion = static_cast<std::uint32_t>(number);
        if (!is_fused) member = {};
      }
    }
  }

 private:
  bool extends_a_chain(std::uint32_t node, const Fusion& own) {
    const auto edges = program_.follows(program_[node]);
    if (edges.empty()) return false;
    const std::uint32_t last = std::ranges::max(edges, {}, &Edge::node).node;
    const std::uint32_t head = chained_[last].head;
    if (head == Chained::none || chained_[last].next != Chained::none ||
        program_[head].priority != program_[node].priority)
      return false;
    const auto is_implied = [&](Edge edge) {
      return chained_[edge.node].head == head ||
             std::ranges::count(program_.follows(program_[head]), edge.node, &Edge::node) != 0;
    };
    if (!std::ranges::all_of(edges, is_implied) || !fusions_.at(head).absorb(own)) return false;
    chained_[last].next = node;
    chained_[node].head = head;
    return true;
  }

  Program& program_;
  std::vector<Chained>& chained_;
  std::map<std::uint32_t, Fusion> fusions_;  // by head
};

}  // namespace

Program fuse(Program program, const CostModel& /*model*/) {
  program.steps.clear();
  Chains(program).share_fusions();
  return program;
}

}  // namespace abreast::detail
