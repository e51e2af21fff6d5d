#pragma once

#include <fmt/core.h>

#include <string>

#include "abreast/error.hpp"
#include "system/programs.hpp"

namespace abreast::detail::watch {

/// For an environment variable that is "on" or "off". Throws ArgumentError for anything else.
inline bool is_switched_off(const char* variable) {
  const std::string setting = environment_variable(variable);
  if (!setting.empty() && setting != "on" && setting != "off")
    throw ArgumentError(fmt::format(R"({} is "{}". Use "on" or "off".)", variable, setting));
  return setting == "off";
}

}  // namespace abreast::detail::watch
