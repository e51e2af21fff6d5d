#include "compile/fusion_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/meetings.hpp"

namespace abreast::detail::ptx {
namespace {

// The end of a launch would have finished or undone what these begin.
constexpr std::string_view lasting_opcodes = "cp mbarrier wgmma alloca stacksave stackrestore";

bool is_barrier_of_some_threads(const Statement& statement) {
  if (!is_one_of(statement.opcode, "bar barrier") || contains(statement.modifiers, ".warp")) return false;
  return operands_of(statement).size() != (contains(statement.modifiers, ".red") ? 3 : 1);
}

// Spare threads would change which threads share a warp. Old code counts on that through volatile memory.
bool knows_its_neighbours(const Statement& statement) {
  const auto is_about_warps = [](const Token& token) {
    return token.text.starts_with("%lane") || token == "%warpid";
  };
  return is_meeting(statement) || statement.opcode == "activemask" ||
         contains(statement.modifiers, ".volatile") ||
         std::ranges::any_of(statement.operands, is_about_warps);
}

// The rewrite puts a number in place of each.
bool takes_a_size_as_a_number(const Statement& statement) {
  for (std::size_t at = 0; at < statement.operands.size(); ++at) {
    if (is_one_of(statement.operands[at].text, "%ntid %ctaid %nctaid") &&
        (at + 1 == statement.operands.size() || !is_one_of(statement.operands[at + 1].text, ".x .y .z")))
      return false;
  }
  return true;
}

std::string obstacle_in(const Function& function) {
  if (function.statements.size() > costs::most_fused_statements)
    return fmt::format("has over {} instructions", costs::most_fused_statements);
  for (const Statement& statement : function.statements) {
    if (is_one_of(statement.opcode, lasting_opcodes))
      return fmt::format("uses the instruction {}", statement.opcode);
    if (is_barrier_of_some_threads(statement)) return "has a barrier for only some of its threads";
    if (!takes_a_size_as_a_number(statement)) return "reads %ntid other than by .x, .y or .z";
    if (!function.is_kernel && (statement.opcode == "exit" || is_meeting(statement)))
      return "ends or synchronises threads in a function that is not inlined";
  }
  return "";
}

}  // namespace

Fusability fusability_of(const Reach& reach) {
  using enum Fusability::Block;
  Fusability result{.block = any};
  for (const Function* function : reach.functions) {
    if (std::string obstacle = obstacle_in(*function); !obstacle.empty())
      return {.obstacle = std::move(obstacle)};
    if (std::ranges::any_of(function->statements, knows_its_neighbours)) result.block = own;
  }
  const Function& kernel = *reach.functions.front();
  const Attendance attendance = attendance_of(kernel);
  if (attendance == Attendance::partial)
    return {.obstacle =
                "may let some threads skip a barrier or a warp's instruction, as an early return does"};
  if (attendance == Attendance::full_in_whole_rows) result.block = own_in_whole_rows;
  for (const KernelParameter& parameter : kernel.parameters)
    result.arguments_alignment = std::max(result.arguments_alignment, parameter.alignment);
  return result;
}

}  // namespace abreast::detail::ptx
