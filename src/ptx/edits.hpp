#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/tokens.hpp"

namespace abreast::detail::ptx {

/// Changes to a text, which must not overlap. Insertions at one place stay in their order.
class Edits {
 public:
  void replace(Tokens tokens, std::string text) {
    edits_.push_back({tokens.front().begin(), tokens.back().end(), std::move(text)});
  }
  void replace(const Token& token, std::string text) { replace({&token, 1}, std::move(text)); }
  void insert_after(const Token& token, std::string text) {
    edits_.push_back({token.end(), token.end(), std::move(text)});
  }

  /// A part of the text, with the changes that lie in it.
  std::string apply(std::string_view part);
  std::string apply(Tokens part) { return apply({part.front().begin(), part.back().end()}); }

 private:
  struct Edit {
    const char* begin;
    const char* end;
    std::string text;
  };

  std::vector<Edit> edits_;
  std::size_t sorted_ = 0;
};

}  // namespace abreast::detail::ptx
