#include "cpu/pace.hpp"

#include <algorithm>

#include "cpu/lane_sharing.hpp"

namespace abreast::detail::cpu {
namespace {

// `volatile float x = ...;` in a function only keeps the optimiser away.
bool declares_local_number(const Tokens& tokens, const Declaration& function, std::size_t qualifier) {
  const auto is_type = [&](std::size_t at) {
    return tokens[at].is_any({"const", "bool", "char", "short", "int", "long", "signed", "unsigned", "float",
                              "double", "size_t", "volatile"});
  };
  if (function.body.empty() || qualifier < function.body.first) return false;
  std::size_t first = qualifier;
  while (is_type(first - 1)) --first;
  std::size_t name = qualifier;
  while (is_type(name)) ++name;
  if (!tokens[first - 1].is_any({"{", "}", ";", "("}) || !tokens[name].is_identifier()) return false;
  std::size_t end = name + 1;
  while (tokens[end].is("[")) end = tokens.after_group(end);
  return tokens[end].is_any({"=", ";"});
}

bool is_atomic_call(const Tokens& tokens, std::size_t at) {
  return tokens[at].text.starts_with("atomic") && tokens[at + 1].is("(");
}

// `atomicCAS(address, seen, ...)` retries an update, which waits for nobody.
bool retries_update(const Tokens& tokens, std::size_t call) {
  if (!tokens[call].text.starts_with("atomicCAS")) return false;
  const std::size_t end = tokens.after_group(call + 1);
  std::size_t at = call + 2;
  while (at < end && !tokens[at].is(",")) at = tokens.after_group(at);
  return tokens[at + 1].is_identifier() && tokens[at + 2].is(",");
}

struct Signs {
  bool counts_on_step = false;
  bool fence = false;
  bool atomic = false;
  bool atomic_answer = false;  // some call's result is used
  bool atomic_condition = false;
  bool open_loop = false;  // one that does not count its turns

  void read(const Tokens& tokens, const Declaration& declaration) {
    std::size_t condition_end = 0;
    for (std::size_t at = declaration.tokens.first; at < declaration.tokens.last; ++at) {
      const Token& token = tokens[at];
      counts_on_step |= token.is_any({"__activemask", "__threadfence_block", "__ldcv", "__stwt"}) ||
                        (token.is_any({"volatile", "__volatile__", "__volatile"}) &&
                         !declares_local_number(tokens, declaration, at));
      fence |= token.text.starts_with("__threadfence");
      if (token.is_any({"while", "for"})) {
        condition_end = std::max(condition_end, tokens.after_group(at + 1));
        open_loop |= token.is("while") || tokens[at + 2].is(";") || tokens[condition_end - 2].is(";");
      }
      open_loop |= token.is("goto");
      if (!is_atomic_call(tokens, at)) continue;
      atomic = true;
      atomic_condition |= at < condition_end;
      atomic_answer |= !tokens[at - 1].is_any({";", "{", "}", ")", "else"}) && !retries_update(tokens, at);
    }
  }
};

}  // namespace

Pace pace_of(const Tokens& tokens, const Outline& outline, const Reach& reach) {
  Signs signs;
  for (const Declaration* declaration : reach.declarations) signs.read(tokens, *declaration);
  // A fence goes with an atomic function in a lock or a count of blocks. Alone, it stands in for
  // __syncwarp().
  if (signs.counts_on_step || (signs.fence && !signs.atomic) || lanes_may_share(tokens, outline, reach)) {
    return Pace::in_step;
  }
  if (signs.atomic_condition || (signs.atomic_answer && signs.open_loop)) return Pace::polling;
  return reach.waits ? Pace::turns : Pace::loops;
}

}  // namespace abreast::detail::cpu
