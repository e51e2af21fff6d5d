#include "trace/names.hpp"

#include <utf8.h>

#include <algorithm>

namespace abreast::detail::trace {
namespace {

bool steers_a_terminal(char32_t code) {
  return code < ' ' || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
  std::u32string codes = utf8::utf8to32(utf8::replace_invalid(text));
  std::ranges::replace_if(codes, steers_a_terminal, U'\uFFFD');
  return utf8::utf32to8(codes);
}

Name Names::add(std::string_view text) {
  if (text.empty() && !texts_.empty()) return 0;
  if (const auto found = numbers_.find(text); found != numbers_.end()) return found->second;
  std::string clean = printable(text);
  if (clean != text) return add(clean);
  const auto name = static_cast<Name>(texts_.size());
  numbers_.emplace(texts_.emplace_back(std::move(clean)), name);
  return name;
}

}  // namespace abreast::detail::trace
