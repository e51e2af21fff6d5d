#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>

namespace abreast::detail {

/// Appends a text after its length, so that no two lists of texts give one cache key or value.
inline void put_field(std::string& fields, std::string_view text) {
  const std::size_t size = text.size();
  fields.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

/// Empty where none is left.
inline std::string take_field(std::string_view& fields) {
  std::size_t size = 0;
  if (fields.size() >= sizeof size) std::memcpy(&size, fields.data(), sizeof size);
  fields.remove_prefix(std::min(sizeof size, fields.size()));
  std::string text(fields.substr(0, size));
  fields.remove_prefix(text.size());
  return text;
}

}  // namespace abreast::detail
