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

// Whether any value from a source reaches a sink, taking every instruction to run at any time. The stack and
// the arguments of calls all count as one register.
class Taint {
 public:
  explicit Taint(const Function& kernel) : kernel_(kernel) {}

  void add_source(Tokens result) {
    for_each_name(result, [&](auto name) { sources_.push_back(name); });
  }
  void add_sink(Tokens given) {
    for_each_name(given, [&](auto name) { sinks_.insert(name); });
  }
  void add_flow(Tokens given, Tokens result) {
    for_each_name(given,
                  [&](auto from) { for_each_name(result, [&](auto to) { flows_.emplace(from, to); }); });
  }
  void add_move_in_memory(const Statement& statement, Tokens result, Tokens given) {
    const auto is_named = [&](const KernelParameter& each) { return contains(given, each.name); };
    if (has_any(statement, ".global .const")) return;
    if (statement.opcode == "st") for_each_name(given, [&](auto name) { flows_.emplace(name, memory); });
    if (statement.opcode == "ld" && has_any(statement, ".local .param") &&
        std::ranges::none_of(kernel_.parameters, is_named))
      for_each_name(result, [&](auto name) { flows_.emplace(memory, name); });
  }

  bool reaches_a_sink() {
    for (std::set<std::string_view> seen; !sources_.empty();) {
      const std::string_view name = sources_.back();
      sources_.pop_back();
      if (sinks_.contains(name)) return true;
      if (!seen.insert(name).second) continue;
      for (auto [flow, end] = flows_.equal_range(name); flow != end; ++flow) sources_.push_back(flow->second);
    }
    return false;
  }

 private:
  static constexpr std::string_view memory = "[]";

  static void for_each_name(Tokens tokens, const auto& take) {
    for (const Token& token : tokens) {
      if (token.kind == Token::Kind::name) take(token.text);
    }
  }

  const Function& kernel_;
  std::vector<std::string_view> sources_;
  std::set<std::string_view> sinks_;
  std::multimap<std::string_view, std::string_view> flows_;
};

// The approximate functions end with a product too, and the assembler sees through moves.
void follow_products(const Statement& statement, Tokens result, Tokens given, Taint& products) {
  if (is_open(statement, "mul div sqrt rsqrt rcp ex2")) products.add_source(result);
  if (is_open(statement, "add sub")) products.add_sink(given);
  if (is_one_of(statement.opcode, "mov neg abs selp cvt")) products.add_flow(given, result);
  products.add_move_in_memory(statement, result, given);
}

// Returns whether the statement's own address has a negative offset.
bool follow_differences(const Statement& statement, Tokens result, Tokens given, Taint& differences) {
  differences.add_move_in_memory(statement, result, given);
  const auto open = std::ranges::find(statement.operands, "[", &Token::text);
  if (open != statement.operands.end()) {
    const Tokens address(open, std::ranges::find(open, statement.operands.end(), "]", &Token::text));
    if (has_any(statement, ".shared .shared::cta .local .param .const")) return false;
    differences.add_sink(address);
    return contains(address, "-");
  }
  if (statement.opcode == "setp") return false;
  const bool has_a_negative_number =
      contains(given, "-") && statement.opcode != "and";  // that one only rounds down
  if (has_a_negative_number || is_one_of(statement.opcode, "sub subc neg not"))
    differences.add_source(result);
  differences.add_flow(given, result);
  return false;
}

}  // namespace

Conduct conduct_of(const Reach& reach) {
  Conduct conduct;
  Taint products(*reach.functions.front());
  Taint differences(*reach.functions.front());
  for (const Function* function : reach.functions) {
    for (const Statement& statement : function->statements) {
      if (statement.is_declaration()) continue;
      conduct.communicates |= communicates(statement);
      const std::vector<Tokens> operands = operands_of(statement);
      if (operands.size() < 2) continue;
      const Tokens given = statement.operands.subspan(operands.front().size());
      follow_products(statement, operands.front(), given, products);
      conduct.steps_back |= follow_differences(statement, operands.front(), given, differences);
    }
  }
  conduct.leaves_rounding_open = products.reaches_a_sink();
  conduct.steps_back |= differences.reaches_a_sink();
  return conduct;
}

}  // namespace abreast::detail::ptx
