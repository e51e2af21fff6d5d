#pragma once

#include <cstddef>
#include <string>

#include "abreast/detail/operand.hpp"
#include "program/signature.hpp"

namespace abreast::detail {

inline bool is_integer(Scalar scalar) { return scalar >= Scalar::boolean && scalar <= Scalar::uint64; }
inline bool is_real(Scalar scalar) { return scalar == Scalar::float32 || scalar == Scalar::float64; }
inline bool is_number(Element element) { return is_integer(element.scalar) || is_real(element.scalar); }

/// Whether `convert_number` takes a value of this type for the parameter: a number, a half or a complex
/// number.
bool converts(Element given, const Parameter& parameter);

enum class Conversion { done, loses_fraction, out_of_range };

Conversion convert_number(const Operand& number, const Parameter& parameter, std::byte* packed);

std::string number_text(const Operand& number);

}  // namespace abreast::detail
