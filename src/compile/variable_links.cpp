#include "compile/variable_links.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>

namespace abreast::detail::ptx {

std::string declare_links(std::size_t count) {
  return count == 0 ? "" : fmt::format("\n.visible .const .align 8 .b64 {}[{}];\n", links_symbol, count);
}

VariableLinks::VariableLinks(const Reach& reach, std::size_t first) : first_(first) {
  for (const Variable* variable : reach.variables) {
    if (!holds_state(*variable)) continue;
    linked_.push_back(variable->name);
    moves_constants_ = moves_constants_ || variable->space == ".const";
  }
}

bool VariableLinks::is_linked(std::string_view name) const { return std::ranges::count(linked_, name) != 0; }

// A load through a register does not show which constant it reads, so all of them move or none.
bool VariableLinks::moves(const Variable& variable) const {
  return is_linked(variable.name) || (moves_constants_ && variable.space == ".const");
}

void VariableLinks::rewrite(Edits& edits, const Function& function, bool may_cache) const {
  std::set<std::size_t> used;
  for (const Statement& statement : function.statements) {
    for (const Token& modifier : statement.modifiers) {
      if (moves_constants_ && modifier == ".const")
        edits.replace(modifier, may_cache && statement.opcode == "ld" ? ".global.nc" : ".global");
    }
    for (const Token& token : statement.operands) {
      const auto found = std::ranges::find(linked_, token.text);
      if (found == linked_.end()) continue;
      const std::size_t place = first_ + static_cast<std::size_t>(found - linked_.begin());
      edits.replace(token, fmt::format("%{}_{}", links_symbol, place));
      used.insert(place);
    }
  }
  for (const std::size_t place : used) {
    edits.insert_after(function.body.front(),
                       fmt::format("\n  .reg .b64 %{0}_{1};\n  ld.const.u64 %{0}_{1}, [{0}+{2}];\n",
                                   links_symbol, place, place * sizeof(std::uint64_t)));
  }
}

void VariableLinks::rewrite(Edits& edits, const Variable& variable) const {
  if (moves(variable)) edits.replace(*std::ranges::find(variable.whole, ".const", &Token::text), ".global");
}

}  // namespace abreast::detail::ptx
