#include "cpu/declarations.hpp"

#include <optional>
#include <utility>

namespace abreast::detail::cpu {
namespace {

// The position after the attribute or other bracketed specifier at `at`; or `at`, where there is none.
std::size_t after_specifier(const Tokens& tokens, std::size_t at) {
  if (tokens[at].is("[") && tokens[at + 1].is("[")) return tokens.after_group(at);
  const bool takes_brackets =
      tokens[at].is_any({"__attribute__", "alignas", "__launch_bounds__", "decltype", "__typeof__",
                         "noexcept", "throw", "static_assert", "requires"});
  return takes_brackets && tokens[at + 1].is("(") ? tokens.after_group(at + 1) : at;
}

struct Angles {
  std::size_t after = 0;  // the last `>` seen; 0 where there was none
  bool balanced = false;  // false where a `<` was a comparison
};

Angles match_angles(const Tokens& tokens, std::size_t open) {
  Angles angles;
  int depth = 0;
  for (std::size_t at = open; at < tokens.size() && !tokens[at].is_any({";", "}", ")", "__global__"});) {
    // Braces that follow a bracket are a function's body.
    if (tokens[at].is("{") && tokens[at - 1].is(")")) break;
    if (tokens[at].is("<")) ++depth;
    if (tokens[at].is(">")) {
      angles.after = at + 1;
      if (--depth == 0) return {at + 1, true};
    }
    at = tokens.after_group(at);
  }
  return angles;
}

class DeclarationReader {
 public:
  DeclarationReader(const Tokens& tokens, std::size_t first) : tokens_(tokens), at_(first) {
    declaration_.tokens.first = first;
  }

  Declaration read() && {
    read_template_heads();
    declaration_.head = {at_, at_};
    while (at_ < tokens_.size() && !tokens_[at_].is_any({";", "}"}) && declaration_.body.empty()) step();
    finish_declarator();
    if (declaration_.body.empty() && tokens_[at_].is(";")) ++at_;
    declaration_.tokens.last = std::max(at_, declaration_.tokens.first + 1);
    if (!declaration_.declarators.empty())
      declaration_.head.last = declaration_.declarators[0].spelling.first;
    return std::move(declaration_);
  }

 private:
  void read_template_heads() {
    if (tokens_[at_].is("template") && !tokens_[at_ + 1].is("<")) declaration_.is_instantiation = true;
    while (tokens_[at_].is("template") && tokens_[at_ + 1].is("<")) {
      if (!tokens_[at_ + 2].is(">")) declaration_.is_template = true;
      at_ = std::max(match_angles(tokens_, at_ + 1).after, at_ + 2);
    }
  }

  void step() {
    const Token& token = tokens_[at_];
    if (const std::size_t after = after_specifier(tokens_, at_); after != at_) {
      at_ = after;
    } else if (token.is("{")) {
      read_braces();
    } else if (token.is(",") && !in_member_initialisers_) {
      finish_declarator();
      ++at_;
    } else if (token.is("=")) {
      read_initialiser();
    } else if (current_ && !current_->parameters.empty()) {
      in_member_initialisers_ |= token.is(":");
      skip_token();
    } else if (token.is("operator")) {
      read_operator();
    } else if (token.is_any({"struct", "class", "union", "enum"})) {
      read_class_head();
    } else if (token.is("(")) {
      read_brackets();
    } else if (token.is_identifier() && !token.is("const")) {
      is_constexpr_ |= token.is("constexpr");
      read_name();
    } else {
      if (token.is("const")) (is_pointer_ ? pointer_is_const_ : type_is_const_) = true;
      if (token.is("*")) note_pointer();
      at_ = tokens_.after_group(at_);
    }
  }

  void note_pointer() {
    is_pointer_ = true;
    pointer_is_const_ = false;
  }

  // With its group, or its template arguments.
  void skip_token() {
    const bool may_take_arguments = tokens_[at_].is_identifier() && tokens_[at_ + 1].is("<");
    const Angles angles = may_take_arguments ? match_angles(tokens_, at_ + 1) : Angles{};
    at_ = angles.balanced ? angles.after : tokens_.after_group(at_);
  }

  void read_name() {
    const bool continues = current_ && tokens_[at_ - 1].is("::") && current_->spelling.last + 1 == at_;
    const std::size_t first = continues ? current_->spelling.first : at_;
    const std::size_t name = at_++;
    if (tokens_[at_].is("<")) at_ = std::max(match_angles(tokens_, at_).after, at_);
    current_ = Declarator{.spelling = {first, at_}, .name = name, .parameters = {}};
  }

  void read_operator() {
    declaration_.is_operator = true;
    read_name();
    at_ = current_->name + (tokens_[current_->name + 1].is("(") ? 3 : 2);
    while (at_ < tokens_.size() && !tokens_[at_].is_any({"(", ";"})) ++at_;
    current_->parameters = {at_, tokens_.after_group(at_)};
    at_ = current_->parameters.last;
  }

  // Takes a whole definition, or only `struct Name` where it is used as a type.
  void read_class_head() {
    if (tokens_[++at_].is_any({"class", "struct"})) ++at_;
    while (after_specifier(tokens_, at_) != at_) at_ = after_specifier(tokens_, at_);
    std::vector<std::string_view> names;
    while (tokens_[at_].is_identifier()) {
      names.push_back(tokens_[at_].text);
      skip_token();
      if (!tokens_[at_].is("::")) break;
      ++at_;
    }
    if (tokens_[at_].is("final")) ++at_;
    if (tokens_[at_].is(":")) {
      for (; at_ < tokens_.size() && !tokens_[at_].is_any({"{", ";"}); skip_token()) {
        const bool keyword = tokens_[at_].is_any({"public", "protected", "private", "virtual"});
        if (tokens_[at_].is_identifier() && !keyword) names.push_back(tokens_[at_].text);
      }
    }
    if (tokens_[at_].is("{")) {
      declaration_.classes = std::move(names);
      at_ = tokens_.after_group(at_);
    }
    current_.reset();
  }

  void read_brackets() {
    const std::size_t after = tokens_.after_group(at_);
    const Token& inside = tokens_[at_ + 1];
    if (inside.is_any({"*", "&"}) && tokens_[after].is_any({"(", "["})) {
      read_nested_name(after);
    } else if (inside.is_identifier() && after == at_ + 3 && tokens_[after].is("(")) {
      ++at_;  // `float (name)(...)`
      read_name();
      at_ = after;
    } else if (current_ && (inside.is_identifier() || inside.is_any({")", "::", "...", "["}))) {
      current_->parameters = {at_, after};
      at_ = after;
    } else {
      read_initialiser();
    }
  }

  // `float (*table[2])(float)`, or a function that returns such a pointer.
  void read_nested_name(std::size_t after) {
    for (++at_; tokens_[at_].is_any({"*", "&", "const", "volatile"}); ++at_) {
      if (tokens_[at_].is("*")) note_pointer();
      if (tokens_[at_].is("const")) pointer_is_const_ = true;
    }
    if (tokens_[at_].is_identifier()) {
      read_name();
      if (tokens_[at_].is("(")) current_->parameters = {at_, tokens_.after_group(at_)};
    }
    at_ = tokens_.after_group(after);
  }

  void read_braces() {
    if (!current_ || current_->parameters.empty()) {
      read_initialiser();
      return;
    }
    const bool initialises_member = in_member_initialisers_ && !tokens_[at_ - 1].is_any({")", "}", "..."});
    const std::size_t after = tokens_.after_group(at_);
    if (!initialises_member) declaration_.body = {at_, after};
    at_ = after;
  }

  void read_initialiser() {
    if (current_) {
      current_->initialised = true;
      current_->end = at_;
    }
    // Without `=` it is one group, and what follows may be the next declaration of a source that we misread.
    const bool assigned = tokens_[at_].is("=");
    skip_token();
    while (assigned && at_ < tokens_.size() && !tokens_[at_].is_any({",", ";", "}"})) skip_token();
  }

  void finish_declarator() {
    if (current_) {
      if (!current_->initialised) current_->end = at_;
      current_->constant = is_constexpr_ || (is_pointer_ ? pointer_is_const_ : type_is_const_);
      declaration_.declarators.push_back(*current_);
    }
    current_.reset();
    is_pointer_ = false;
  }

  const Tokens& tokens_;
  std::size_t at_;
  Declaration declaration_;
  std::optional<Declarator> current_;  // named by the last identifier so far
  bool in_member_initialisers_ = false;
  bool is_constexpr_ = false;
  bool type_is_const_ = false;
  bool is_pointer_ = false;
  bool pointer_is_const_ = false;
};

struct ScopeOpening {
  std::string name;  // "a::b::"
  std::size_t after = 0;
};

std::optional<ScopeOpening> read_scope_opening(const Tokens& tokens, std::size_t at) {
  if (tokens[at].is("extern") && tokens[at + 1].kind == Token::Kind::literal && tokens[at + 2].is("{")) {
    return ScopeOpening{"", at + 3};
  }
  if (tokens[at].is("inline")) ++at;
  if (!tokens[at++].is("namespace")) return std::nullopt;
  std::string name;
  while (at < tokens.size() && !tokens[at].is_any({"{", "=", ";"})) {
    if (const std::size_t after = after_specifier(tokens, at); after != at) {
      at = after;
      continue;
    }
    if (tokens[at].is_identifier() && !tokens[at].is("inline")) name.append(tokens[at].text).append("::");
    ++at;
  }
  if (!tokens[at].is("{")) return std::nullopt;
  return ScopeOpening{name, at + 1};
}

}  // namespace

Declaration read_declaration(const Tokens& tokens, std::size_t first) {
  return DeclarationReader(tokens, first).read();
}

std::vector<Declaration> read_declarations(const Tokens& tokens) {
  std::vector<Declaration> declarations;
  std::vector<std::string> scopes{""};
  for (std::size_t at = 0; at < tokens.size();) {
    if (tokens[at].is_any({";", "}"})) {
      if (tokens[at++].is("}") && scopes.size() > 1) scopes.pop_back();
    } else if (const auto opening = read_scope_opening(tokens, at)) {
      scopes.push_back(scopes.back() + opening->name);
      at = opening->after;
    } else {
      declarations.push_back(read_declaration(tokens, at));
      declarations.back().scope = scopes.back();
      at = declarations.back().tokens.last;
    }
  }
  return declarations;
}

std::size_t start_of_declaration(const Tokens& tokens, std::size_t specifier) {
  while (specifier > 0 && !tokens[specifier - 1].is_any({";", "{", "}", ":"})) --specifier;
  return specifier;
}

}  // namespace abreast::detail::cpu
