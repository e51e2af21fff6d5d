#pragma once

#include <compare>
#include <string_view>

namespace abreast::detail::ptx {

struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
};

/// What its .version directive says, or 0.0 where it has none.
Version version_of(std::string_view text);

/// The newest that a driver compiles, from CUDA 12 on. Cubins have no such limit within a major version.
Version newest_for_driver(int driver_version);

}  // namespace abreast::detail::ptx
