#include "ptx/conduct.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace abreast::detail::ptx {
namespace {

bool has_any(const Statement& statement, std::string_view modifiers) {
  return std::ranges::any_of(statement.modifiers,
                             [&](const Token& each) { return is_one_of(each.text, modifiers); });
}

bool is_on_reals(const Statement& statement) {
  return has_any(statement, ".f16 .f16x2 .bf16 .bf16x2 .f32 .f32x2 .f64");
}

// Nobody waits for a sum of reals.
bool communicates(const Statement& statement) {
  if (statement.opcode == "call") return contains(statement.operands, "vprintf");
  if (has_any(statement, ".shared .shared::cta .local")) return false;
  if (is_one_of(statement.opcode, "atom red")) return !is_on_reals(statement);
  return is_one_of(statement.opcode, "membar fence nanosleep multimem") ||
         has_any(statement, ".volatile .relaxed .acquire .release .mmio .cv .wt");
}

bool is_open(const Statement& statement, std::string_view opcodes) {
  return is_one_of(statement.opcode, opcodes) && is_on_reals(statement) &&
         !has_any(statement, ".rn .rz .rm .rp");
}

// The assembler sees through these, and through memory and calls, which here all count as one register.
constexpr std::string_view carriers = "mov neg abs selp cvt";
constexpr std::string_view memory = "[]";

class Products {
 public:
  void add(const Statement& statement) {
    const std::vector<Tokens> operands = operands_of(statement);
    if (operands.size() < 2) return;
    const Tokens result = operands.front();
    const Tokens given = statement.operands.subspan(result.size());
    // These are approximate, and end with a product.
    if (is_open(statement, "mul div sqrt rsqrt rcp ex2"))
      for_each_name(result, [&](auto name) { made_.push_back(name); });
    if (is_open(statement, "add sub")) for_each_name(given, [&](auto name) { summed_.insert(name); });
    if (statement.opcode == "st")
      for_each_name(operands.back(), [&](auto name) { copies_.emplace(name, memory); });
    if (statement.opcode == "ld" && has_any(statement, ".local .param") && !is_kernels_argument(given))
      for_each_name(result, [&](auto name) { copies_.emplace(memory, name); });
    if (!is_one_of(statement.opcode, carriers)) return;
    for_each_name(given,
                  [&](auto from) { for_each_name(result, [&](auto to) { copies_.emplace(from, to); }); });
  }

  bool reach_a_sum() {
    for (std::set<std::string_view> seen; !made_.empty();) {
      const std::string_view name = made_.back();
      made_.pop_back();
      if (summed_.contains(name)) return true;
      if (!seen.insert(name).second) continue;
      for (auto [copy, end] = copies_.equal_range(name); copy != end; ++copy) made_.push_back(copy->second);
    }
    return false;
  }

  std::span<const KernelParameter> parameters;

 private:
  static void for_each_name(Tokens tokens, const auto& take) {
    for (const Token& token : tokens) {
      if (token.kind == Token::Kind::name) take(token.text);
    }
  }

  bool is_kernels_argument(Tokens address) const {
    return std::ranges::any_of(parameters,
                               [&](const KernelParameter& each) { return contains(address, each.name); });
  }

  std::vector<std::string_view> made_;
  std::set<std::string_view> summed_;
  std::multimap<std::string_view, std::string_view> copies_;
};

}  // namespace

Conduct conduct_of(const Reach& reach) {
  Conduct conduct;
  Products products;
  products.parameters = reach.functions.front()->parameters;
  for (const Function* function : reach.functions) {
    for (const Statement& statement : function->statements) {
      if (statement.is_declaration()) continue;
      conduct.communicates = conduct.communicates || communicates(statement);
      products.add(statement);
    }
  }
  conduct.leaves_rounding_open = products.reach_a_sum();
  return conduct;
}

}  // namespace abreast::detail::ptx
