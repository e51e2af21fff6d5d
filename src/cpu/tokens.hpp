#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace abreast::detail::cpu {

/// Files in a folder of this name are ours, not the user's.
inline constexpr std::string_view prelude_folder = "abreast-prelude";

struct Token {
  enum class Kind : std::uint8_t { identifier, literal, punctuation, end };

  Kind kind = Kind::end;
  std::string_view text;
  std::string_view file;
  int line = 0;

  bool is_identifier() const { return kind == Kind::identifier; }
  bool is(std::string_view spelling) const { return text == spelling; }
  bool is_any(std::initializer_list<std::string_view> spellings) const {
    return std::ranges::find(spellings, text) != spellings.end();
  }
};

/// Token positions [first, last).
struct Range {
  std::size_t first = 0;
  std::size_t last = 0;

  bool empty() const { return first >= last; }
};

/// The user's part of a preprocessor's output, which it views. The prelude and system headers are left out.
class Tokens {
 public:
  explicit Tokens(std::string_view preprocessed);

  /// Past either end there is an empty token.
  const Token& operator[](std::size_t at) const { return at < tokens_.size() ? tokens_[at] : end_; }
  std::size_t size() const { return tokens_.size(); }

  /// The position after the bracket that closes the (, [ or { at `open`.
  std::size_t after_group(std::size_t open) const;
  bool contains(Range range, std::string_view spelling) const;
  /// On one line.
  std::string spell(Range range) const;

  /// Each `#include` line, whole. The preprocessor prints them when given -dI.
  const std::vector<Token>& includes() const { return includes_; }
  /// Whether any of the user's text came from a file outside the build's own folder.
  bool read_from_disk() const { return read_from_disk_; }

 private:
  std::vector<Token> tokens_;
  std::vector<Token> includes_;
  bool read_from_disk_ = false;
  Token end_;
};

/// As a C++ string literal.
std::string string_literal(std::string_view text);

}  // namespace abreast::detail::cpu
