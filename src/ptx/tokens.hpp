#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace abreast::detail::ptx {

struct Token {
  enum class Kind : std::uint8_t {
    name,    // an opcode, register, label or symbol: ld, %r1, $L__BB0_2
    dotted,  // a directive or a modifier, each on its own: .reg, .u32, .shared::cta, the .x of %tid.x
    number,
    string,
    sign,  // any other single character
  };

  Kind kind;
  std::string_view text;  // a view of the text that was tokenised

  bool operator==(std::string_view other) const { return text == other; }
  const char* begin() const { return text.data(); }
  const char* end() const { return text.data() + text.size(); }
};

using Tokens = std::span<const Token>;

/// Drops spaces and comments. Accepts any bytes; judging them is the parser's job.
std::vector<Token> tokenise(std::string_view text, std::size_t most = SIZE_MAX);

bool contains(Tokens tokens, std::string_view text);

/// Whether `word` is among `words`, which spaces separate.
bool is_one_of(std::string_view word, std::string_view words);

}  // namespace abreast::detail::ptx
