#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>

#include "abreast/error.hpp"

namespace abreast {

/// The size of a grid or a block. Converts from one to three integers, and from CUDA's `dim3`.
struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  constexpr Dim3() = default;

  /// Throws ArgumentError for a size that is negative or does not fit in 32 bits.
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X along_x, Y along_y = 1, Z along_z = 1)
      : x(checked(along_x)), y(checked(along_y)), z(checked(along_z)) {}

  template <class Other>
    requires requires(Other other) { other.x + other.y + other.z; }
  constexpr Dim3(const Other& other) : Dim3(other.x, other.y, other.z) {}

  constexpr std::uint64_t count() const { return std::uint64_t{x} * y * z; }
  friend constexpr bool operator==(const Dim3&, const Dim3&) = default;

 private:
  template <class Integer>
  static constexpr std::uint32_t checked(Integer size) {
    // A negative size wraps to a huge one.
    if (static_cast<std::uint64_t>(size) > std::numeric_limits<std::uint32_t>::max()) {
      throw ArgumentError(std::to_string(size) + " cannot be the size of a grid or a block.");
    }
    return static_cast<std::uint32_t>(size);
  }
};

}  // namespace abreast
