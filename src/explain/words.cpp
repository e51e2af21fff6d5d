#include "explain/words.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>

namespace abreast::detail::explain {

std::string time_text(double microseconds) {
  const auto [value, unit] = microseconds < 999.5     ? std::pair(microseconds, "µs")
                             : microseconds < 999'500 ? std::pair(microseconds / 1e3, "ms")
                                                      : std::pair(microseconds / 1e6, "s");
  const int digits = microseconds < 999.5 ? 2 : 3;
  const int whole_digits = value < 9.95 ? 1 : value < 99.5 ? 2 : 3;
  return fmt::format("{:.{}f} {}", value, std::max(0, digits - whole_digits), unit);
}

std::string counted(std::size_t count, std::string_view noun) {
  std::string text = std::to_string(count);
  for (std::size_t place = text.size(); place > 3;) text.insert(place -= 3, ",");
  if (count == 1) return fmt::format("1 {}", noun);
  if (noun.ends_with('y')) return fmt::format("{} {}ies", text, noun.substr(0, noun.size() - 1));
  return fmt::format("{} {}{}", text, noun, noun.ends_with("ch") || noun.ends_with('s') ? "es" : "s");
}

std::string percent(double part, double whole) {
  const double share = whole > 0 ? 100 * part / whole : 0;
  return share > 0 && share < 0.5 ? "under 1%" : fmt::format("{:.0f}%", share);
}

std::string clipped(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  text = text.substr(0, most);
  return fmt::format("{}…", text.substr(0, utf8::find_invalid(text)));
}

std::string short_name(std::string_view kernel) {
  constexpr std::size_t most = 60;
  if (kernel.starts_with("Mem") || kernel.starts_with("batch of ")) return clipped(kernel, most);
  std::string outside;
  int depth = 0;
  for (const char c : kernel) {
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) outside += c;
    if ((c == '>' || c == ')') && depth > 0) --depth;
  }
  outside = outside.substr(0, outside.find("[abi:"));
  if (const std::size_t last = outside.rfind("::"); last != std::string::npos) outside.erase(0, last + 2);
  if (outside.starts_with("void ")) outside.erase(0, 5);
  return clipped(outside.empty() ? kernel : outside, most);
}

}  // namespace abreast::detail::explain
