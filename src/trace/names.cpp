#include "trace/names.hpp"

#include <bit>

namespace abreast::detail::trace {
namespace {

// The length of the character at the front, or 0 where that is not valid or not harmless.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const std::uint32_t least = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;
  const bool steers = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least && code <= 0x10FFFF && !steers && !is_surrogate ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    result += length != 0 ? text.substr(0, length) : "\uFFFD";
    text.remove_prefix(length != 0 ? length : 1);
  }
  return result;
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
