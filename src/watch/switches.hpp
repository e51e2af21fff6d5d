#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <string_view>

#include "abreast/error.hpp"

namespace abreast::detail::watch {

/// For an environment variable that is "on" or "off". Throws ArgumentError for anything else.
inline bool is_switched_off(const char* variable) {
  const char* given = std::getenv(variable);
  const std::string_view setting = given != nullptr ? given : "";
  if (!setting.empty() && setting != "on" && setting != "off")
    throw ArgumentError(fmt::format(R"({} is "{}". Use "on" or "off".)", variable, setting));
  return setting == "off";
}

}  // namespace abreast::detail::watch
