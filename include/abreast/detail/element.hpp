#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

namespace abreast::detail {

enum class Scalar : std::uint8_t {
  other,  // a struct, or a type that the host has no name for
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  pointer,
};

/// The type of an array's elements, or of a value.
struct Element {
  Scalar scalar = Scalar::other;
  std::uint32_t size = 0;  // in bytes; 0 where it is unknown

  friend constexpr bool operator==(Element, Element) = default;
};

template <class T>
constexpr Scalar scalar_of() {
  if constexpr (std::is_enum_v<T>) {
    return scalar_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return Scalar::boolean;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    constexpr Scalar narrowest = std::is_signed_v<T> ? Scalar::int8 : Scalar::uint8;
    constexpr int doublings = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<Scalar>(static_cast<int>(narrowest) + doublings);
  } else if constexpr (std::is_same_v<T, float>) {
    return Scalar::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return Scalar::float64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return Scalar::complex64;
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return Scalar::complex128;
  } else if constexpr (std::is_pointer_v<T>) {
    return Scalar::pointer;
  } else {
    return Scalar::other;
  }
}

template <class T>
inline constexpr Element element_of{scalar_of<std::remove_cv_t<T>>(), sizeof(T)};

}  // namespace abreast::detail
