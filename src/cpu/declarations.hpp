#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/tokens.hpp"

// An outline of C++ source: enough to name what each declaration declares. It looks no name up and reports no
// error; the compiler does both afterwards.
namespace abreast::detail::cpu {

struct Declarator {
  Range spelling;        // of the whole name: ns::scale<float>
  std::size_t name = 0;  // scale
  Range parameters;      // with their brackets; empty where this cannot be a function
  std::size_t end = 0;   // the initialiser's first token, else the token after the declarator
  bool initialised = false;
  bool constant = false;

  bool is_qualified() const { return spelling.first != name; }
};

struct Declaration {
  Range tokens;
  Range head;  // from after `template <...>` to the first declarator's name
  Range body;  // a function's, with its braces
  std::vector<Declarator> declarators;
  std::vector<std::string_view> classes;  // that it defines or derives from
  std::string scope;                      // "ns::inner::"
  bool is_template = false;               // with parameters: not a specialisation or an instantiation
  bool is_instantiation = false;
  bool is_operator = false;
};

/// Always takes at least one token.
Declaration read_declaration(const Tokens& tokens, std::size_t first);

/// All that are at namespace scope, in order.
std::vector<Declaration> read_declarations(const Tokens& tokens);

/// The first token of the statement or member whose specifiers include the one at `specifier`.
std::size_t start_of_declaration(const Tokens& tokens, std::size_t specifier);

}  // namespace abreast::detail::cpu
