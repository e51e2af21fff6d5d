#include "trace/json_text.hpp"

#include <fmt/core.h>

#include <cmath>

namespace abreast::detail::trace {

std::string to_json(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '<' || static_cast<unsigned char>(c) < ' ') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted += c;
    }
  }
  return quoted += '"';
}

std::string to_json(double number, int decimals) {
  if (!std::isfinite(number)) return "null";
  std::string text = fmt::format("{:.{}f}", number, decimals);
  while (text.ends_with('0') && text[text.size() - 2] != '.') text.pop_back();
  return text;
}

}  // namespace abreast::detail::trace
