#include "ptx/meetings.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ptx/control_flow.hpp"

namespace abreast::detail::ptx {
namespace {

constexpr std::int64_t warp_size = 32;

// The largest group of threads in which a value, or whether a statement runs, is sure to be the same.
enum class Alike : std::uint8_t { block, warp, thread };

// Their results depend on their operands alone.
constexpr std::string_view pure_opcodes =
    "mov add sub mul mad fma div rem abs neg min max shl shr shf and or xor not setp set selp slct cvt cvta "
    "popc clz bfe bfi bfind bmsk brev prmt lop3 mul24 mad24 szext sqrt rsqrt rcp ex2 lg2";

bool is_barrier(const Statement& statement) {
  return is_one_of(statement.opcode, "bar barrier") && !contains(statement.modifiers, ".warp");
}

bool is_pure(const Statement& statement) {
  const auto is_constant = [](const Token& each) {
    return is_one_of(each.text, ".param .param::entry .const .nc");
  };
  return is_one_of(statement.opcode, pure_opcodes) ||
         (statement.opcode == "ld" && std::ranges::any_of(statement.modifiers, is_constant));
}

std::optional<std::int64_t> integer_in(Tokens operand) {
  const bool is_negative = operand.size() == 2 && operand[0] == "-";
  if (operand.size() != (is_negative ? 2 : 1) || operand.back().kind != Token::Kind::number)
    return std::nullopt;
  const auto low_bits =
      static_cast<std::uint32_t>(std::strtoull(std::string(operand.back().text).c_str(), nullptr, 0));
  return is_negative ? -std::int64_t{low_bits} : low_bits;
}

// Registers of one name in different blocks count as one, which can only make them less alike.
class Divergence {
 public:
  Divergence(const Function& kernel, bool has_whole_rows)
      : statements_(kernel.statements), flow_(kernel), runs_(statements_.size()), forks_(statements_.size()) {
    std::unordered_map<std::string_view, int> assignments;
    for (const Statement& statement : statements_) {
      const std::vector<Tokens>& operands = operands_.emplace_back(operands_of(statement));
      if (statement.is_declaration() && statement.opcode != ".param") continue;
      for (const Token& result : results_in(operands)) {
        if (result.kind != Token::Kind::name) continue;
        values_[result.text] = Alike::block;
        ++assignments[result.text];
      }
      if (has_whole_rows && statement.opcode == "mov" && statement.guard.empty() && operands.size() == 2 &&
          operands[0].size() == 1 && contains(operands[1], "%tid") && contains(operands[1], ".x"))
        columns_.insert(operands[0][0].text);
    }
    std::erase_if(columns_, [&](std::string_view name) { return assignments[name] != 1; });
    while (std::exchange(has_changed_, false)) {
      for (std::uint32_t at = 0; at < statements_.size(); ++at) apply(at);
    }
  }

  bool all_attend() const {
    for (std::uint32_t at = 0; at < statements_.size(); ++at) {
      const Statement& statement = statements_[at];
      if (is_meeting(statement) && running(at) > (is_barrier(statement) ? Alike::block : Alike::warp))
        return false;
    }
    return true;
  }

 private:
  static Tokens results_in(const std::vector<Tokens>& operands) {
    return operands.empty() || operands[0].empty() || operands[0][0] == "[" ? Tokens() : operands[0];
  }

  // A name that is never assigned is a parameter, a variable, or else a special register.
  Alike of(Tokens tokens) const {
    Alike alike = Alike::block;
    for (const Token& token : tokens) {
      if (const auto known = values_.find(token.text); known != values_.end()) {
        alike = std::max(alike, known->second);
      } else if (token.text.starts_with('%') && !is_one_of(token.text, "%ntid %ctaid %nctaid")) {
        return Alike::thread;
      }
    }
    return alike;
  }

  Alike running(std::uint32_t at) const { return std::max(runs_[at], of(statements_[at].guard)); }

  // As `threadIdx.x < 32` and `threadIdx.x / 32` do.
  bool tells_only_the_warp(const Statement& statement, const std::vector<Tokens>& operands) const {
    if (operands.size() != 3 || operands[1].size() != 1 || !columns_.contains(operands[1][0].text) ||
        statement.modifiers.empty() || !is_one_of(statement.modifiers.back().text, ".u32 .s32 .b32"))
      return false;
    const std::optional<std::int64_t> number = integer_in(operands[2]);
    if (!number) return false;
    if (statement.opcode == "shr") return *number >= 5;
    const std::string_view test = statement.opcode == "setp" ? statement.modifiers.front().text : "";
    if (is_one_of(test, ".gt .le .hi .ls")) return (*number + 1) % warp_size == 0;
    return (statement.opcode == "and" || is_one_of(test, ".lt .ge .lo .hs")) && *number % warp_size == 0;
  }

  Alike result_of(const Statement& statement, const std::vector<Tokens>& operands) const {
    if (is_barrier(statement)) return Alike::block;
    if (!is_pure(statement)) return Alike::thread;
    if (tells_only_the_warp(statement, operands)) return Alike::warp;
    Alike alike = Alike::block;
    for (const Tokens operand : std::span(operands).subspan(1)) alike = std::max(alike, of(operand));
    return alike;
  }

  void apply(std::uint32_t at) {
    const Statement& statement = statements_[at];
    if (statement.is_declaration() && statement.opcode != ".param") return;
    if (flow_.forks(at)) {
      const Alike choice = std::max(running(at), statement.opcode == "brx" ? Alike::thread : Alike::block);
      if (widen(forks_[at], choice)) {
        for (const std::uint32_t decided : flow_.decided_by(at)) widen(runs_[decided], choice);
      }
    }
    for (const Token& result : results_in(operands_[at])) {
      if (result.kind == Token::Kind::name)
        widen(values_[result.text], std::max(running(at), result_of(statement, operands_[at])));
    }
  }

  bool widen(Alike& known, Alike found) {
    if (found <= known) return false;
    known = found;
    return has_changed_ = true;
  }

  const std::vector<Statement>& statements_;
  ControlFlow flow_;
  std::vector<std::vector<Tokens>> operands_;
  std::unordered_map<std::string_view, Alike> values_;
  std::unordered_set<std::string_view> columns_;  // registers that hold only %tid.x
  std::vector<Alike> runs_;
  std::vector<Alike> forks_;
  bool has_changed_ = true;
};

}  // namespace

bool is_meeting(const Statement& statement) {
  return is_one_of(statement.opcode,
                   "bar barrier shfl vote match redux elect mma wmma ldmatrix stmatrix movmatrix");
}

Attendance attendance_of(const Function& kernel) {
  if (std::ranges::none_of(kernel.statements, is_meeting) || Divergence(kernel, false).all_attend())
    return Attendance::full;
  return Divergence(kernel, true).all_attend() ? Attendance::full_in_whole_rows : Attendance::partial;
}

}  // namespace abreast::detail::ptx
