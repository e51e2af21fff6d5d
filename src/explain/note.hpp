#pragma once

#include <string>
#include <string_view>

namespace abreast::detail::explain {

struct Note {
  std::string text;
  /// Set where it is about one device. Of the notes on a topic, only the first few are shown.
  std::string_view topic{};
};

}  // namespace abreast::detail::explain
