#include "cpu/lane_sharing.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "cpu/declarations.hpp"

namespace abreast::detail::cpu {
namespace {

using Names = std::set<std::string_view>;

bool is_in(std::size_t at, Range range) { return at >= range.first && at < range.last; }

std::size_t after_statement(const Tokens& tokens, std::size_t at) {
  if (tokens[at].is("{")) return tokens.after_group(at);
  if (tokens[at].is_any({"if", "for", "while"})) return after_statement(tokens, tokens.after_group(at + 1));
  while (at < tokens.size() && !tokens[at].is(";")) at = tokens.after_group(at);
  return at + 1;
}

// The tokens spell `+=` as two.
bool assigns(const Tokens& tokens, std::size_t at) {
  const Token& sign = tokens[at];
  if (sign.is_any({"+", "-"}) && tokens[at + 1].is(sign.text)) return true;
  if (sign.is_any({"+", "-", "*", "/", "%", "&", "|", "^", "<<"})) return tokens[at + 1].is("=");
  return sign.is("=") || (sign.is(">") && tokens[at + 1].is(">="));
}

Names shared_variables(const Tokens& tokens, const Declaration& declaration) {
  Names names;
  for (std::size_t at = declaration.tokens.first; at < declaration.tokens.last; ++at) {
    if (!tokens[at].is("__shared__")) continue;
    for (const Declarator& each : read_declaration(tokens, start_of_declaration(tokens, at)).declarators) {
      names.insert(tokens[each.name].text);
    }
  }
  return names;
}

class Function {
 public:
  /// `shared` is empty unless the kernel has shared memory.
  Function(const Tokens& tokens, const Declaration& function, bool is_kernel, Names shared,
           const Names& waiting)
      : tokens_(tokens), shared_(std::move(shared)) {
    if (!shared_.empty()) add_pointers(function, is_kernel);
    const Range body{function.body.empty() ? function.tokens.first : function.body.first,
                     function.tokens.last};
    std::size_t statement = body.first;
    for (std::size_t at = body.first; at < body.last; ++at) {
      const Token& token = tokens[at];
      if (token.is_any({";", "{", "}"})) statement = at;
      if (!token.is_identifier()) continue;
      if (is_wait(token) || waiting.contains(token.text)) barriers_.push_back(at);
      if (token.is_any({"for", "while"})) loops_.push_back({at, after_statement(tokens, at)});
      if (token.is("do")) loops_.push_back({at, after_statement(tokens, at + 1)});
      if (token.is("if") && picks_one_thread(at)) lone_parts_.push_back({at, after_statement(tokens, at)});
      add_access(at, statement);
    }
  }

  bool lanes_may_share() const {
    for (const Access& write : accesses_) {
      if (!write.writes) continue;
      for (const Access& read : accesses_) {
        if (read.writes || read.name != write.name || has_barrier(between(write, read))) continue;
        if (shared_.contains(write.name) ? share(write, read) : fold_a_tree(write, read)) return true;
      }
    }
    return false;
  }

 private:
  struct Access {
    std::string_view name;
    std::string subscripts;  // without spaces
    std::size_t at = 0;
    std::size_t statement = 0;
    bool writes = false;
    bool atomic = false;
  };

  static Range between(const Access& one, const Access& other) {
    return {std::min(one.at, other.at), std::max(one.at, other.at)};
  }

  // Any pointer may lead to shared memory, but for a kernel's parameters and those made from them.
  void add_pointers(const Declaration& function, bool is_kernel) {
    Names global;
    for (std::size_t at = function.tokens.first; at < function.tokens.last; ++at) {
      const bool after_type = tokens_[at - 2].is_identifier() || tokens_[at - 2].is(">");
      if (!after_type || !tokens_[at - 1].is("*") || !tokens_[at].is_identifier()) continue;
      const std::size_t name = tokens_[at].is("const") ? at + 1 : at;
      const bool parameter =
          function.body.empty() ? tokens_[name + 1].is_any({",", ")"}) : at < function.body.first;
      if (!parameter && !tokens_[name + 1].is("=")) continue;
      const std::size_t value = tokens_[name + 2].is("&") ? name + 3 : name + 2;
      const bool is_global = parameter ? is_kernel : global.contains(tokens_[value].text);
      (is_global ? global : pointers_).insert(tokens_[name].text);
    }
    shared_.insert(pointers_.begin(), pointers_.end());
  }

  // `if (t == 0)`, and not `if (t % 2 == 0)`.
  bool picks_one_thread(std::size_t keyword) const {
    const Range condition{keyword + 2, tokens_.after_group(keyword + 1) - 1};
    std::size_t at = condition.first;
    while (tokens_[at].is_identifier() || tokens_[at].is(".")) ++at;
    return tokens_[at].is("==") && !tokens_.contains(condition, "|");
  }

  void add_access(std::size_t at, std::size_t statement) {
    const Token& before = tokens_[at - 1];
    if (before.is_any({".", "->", "::"}) ||
        (before.is_identifier() && !before.is_any({"return", "else", "do"})))
      return;
    Access access{.name = tokens_[at].text, .subscripts = {}, .at = at, .statement = statement};
    std::size_t end = at + 1;
    while (tokens_[end].is_any({"[", "."})) end = tokens_[end].is("[") ? tokens_.after_group(end) : end + 2;
    for (std::size_t part = at + 1; part < end; ++part) access.subscripts += tokens_[part].text;
    if (end == at + 1 && (!shared_.contains(access.name) || pointers_.contains(access.name))) return;
    if (tokens_.contains({statement, at}, "__shared__")) return;

    const std::size_t call = before.is("&") ? at - 3 : at - 2;
    access.atomic = tokens_[call].text.starts_with("atomic") && tokens_[call + 1].is("(");
    const bool stepped = before.is_any({"+", "-"}) && tokens_[at - 2].is(before.text);
    access.writes = access.atomic || stepped || assigns(tokens_, end);
    // Taking an address, as of a whole array, reads nothing.
    const bool is_address = before.is("&") && tokens_[at - 2].is_any({"(", ",", "=", ")"});
    if (access.writes || !is_address) accesses_.push_back(std::move(access));
  }

  bool has_barrier(Range range) const {
    return std::ranges::any_of(barriers_, [&](std::size_t at) { return is_in(at, range); });
  }

  const Range* loop_without_barrier(const Access& access) const {
    const auto found = std::ranges::find_if(
        loops_, [&](Range loop) { return is_in(access.at, loop) && !has_barrier(loop); });
    return found == loops_.end() ? nullptr : &*found;
  }

  // Whether some write with no barrier before `read` or after it passes `test`.
  template <class Test>
  bool any_write_near(const Access& read, Test test) const {
    return std::ranges::any_of(accesses_, [&](const Access& write) {
      return write.writes && write.name == read.name && !has_barrier(between(write, read)) && test(write);
    });
  }

  bool share(const Access& write, const Access& read) const {
    for (const Range part : lone_parts_) {
      // One thread does both, or thread 0 takes the result that it has just made.
      if (is_in(read.at, part) && (is_in(write.at, part) || (read.subscripts == "[0]" && !write.atomic)))
        return false;
    }
    const auto is_same_place = [&](const Access& each) {
      return each.subscripts == read.subscripts && !each.atomic && !is_common(each);
    };
    if (any_write_near(read, is_same_place)) return false;
    if (read.statement != write.statement || loop_without_barrier(write) != nullptr) return true;
    // Threads run in rising order, so a lone `s[t] += s[t + d]` reads old values, as it should.
    const auto looks_back = [](const std::string& text) {
      return std::ranges::count_if(
          text, [](char sign) { return sign == '-' || sign == '^' || sign == '%' || sign == '&'; });
    };
    return looks_back(read.subscripts) > looks_back(write.subscripts);
  }

  // A place that all lanes name alike, or that one thread writes for the others.
  bool is_common(const Access& write) const {
    const auto has_it = [&](Range part) { return is_in(write.at, part); };
    return !write.subscripts.starts_with('[') || std::ranges::any_of(lone_parts_, has_it);
  }

  // Outside shared memory a thread often has many elements to itself. So only `a[t] += a[t + d]` counts, in
  // several statements or in a loop that halves or doubles.
  bool fold_a_tree(const Access& write, const Access& read) const {
    const std::string_view own = std::string_view(write.subscripts).substr(0, write.subscripts.size() - 1);
    if (read.statement != write.statement || !read.subscripts.starts_with(own)) return false;
    if (read.subscripts.find_first_of("+-^", own.size()) != own.size()) return false;
    if (const Range* loop = loop_without_barrier(write)) {
      for (std::size_t at = loop->first; at < tokens_.after_group(loop->first + 1); ++at) {
        if (tokens_[at].is_any({"*", "/", "<<", ">"}) && assigns(tokens_, at)) return true;
      }
    }
    return any_write_near(read, [&](const Access& other) {
      return other.statement < write.statement && other.subscripts == write.subscripts && !is_common(other);
    });
  }

  const Tokens& tokens_;
  Names shared_;    // what may be in shared memory
  Names pointers_;  // among those
  std::vector<Access> accesses_;
  std::vector<std::size_t> barriers_;
  std::vector<Range> loops_;
  std::vector<Range> lone_parts_;  // that one thread runs
};

}  // namespace

bool lanes_may_share(const Tokens& tokens, const Outline& outline, const Reach& reach) {
  Names shared;
  Names waiting;  // functions
  for (const Declaration* declaration : reach.declarations) {
    shared.merge(shared_variables(tokens, *declaration));
    if (!declaration->body.empty() && outline.reach({declaration}).waits) {
      waiting.insert(tokens[declaration->declarators.back().name].text);
    }
  }
  return std::ranges::any_of(reach.declarations, [&](const Declaration* each) {
    return Function(tokens, *each, outline.is_kernel(*each), shared, waiting).lanes_may_share();
  });
}

}  // namespace abreast::detail::cpu
