#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace abreast::detail::trace {

/// A JSON string that is also safe inside an HTML script element.
std::string to_json(std::string_view text);
/// With at most `decimals` places.
std::string to_json(double number, int decimals = 3);

template <class Value>
std::string to_json(const std::optional<Value>& value) {
  return value ? to_json(*value) : "null";
}

template <class Items, class Write>
std::string json_array(const Items& items, const Write& write, std::string_view separator = ",") {
  std::string text = "[";
  for (const auto& item : items) {
    if (text.size() > 1) text += separator;
    text += write(item);
  }
  return text += "]";
}

}  // namespace abreast::detail::trace
