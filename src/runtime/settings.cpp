#include "runtime/settings.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <string_view>

#include "abreast/error.hpp"

namespace abreast::detail {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool switch_is_on(const char* name) {
  const std::string_view value = variable(name);
  if (value.empty() || value == "0") return false;
  if (value == "1") return true;
  throw ArgumentError(fmt::format("{} is \"{}\". Set it to 1 or 0, or unset it.", name, value));
}

Batching batching_rule() {
  const std::string_view value = variable("ABREAST_BATCH");
  if (value.empty()) return Batching::automatic;
  if (value == "always") return Batching::always;
  if (value == "never") return Batching::never;
  throw ArgumentError(fmt::format("ABREAST_BATCH is \"{}\". Set it to always or never, or unset it.", value));
}

}  // namespace

Settings Settings::from_environment() {
  return {.serial = switch_is_on("ABREAST_SERIAL"),
          .batching = batching_rule(),
          .print_schedules = switch_is_on("ABREAST_PRINT_SCHEDULE")};
}

}  // namespace abreast::detail
