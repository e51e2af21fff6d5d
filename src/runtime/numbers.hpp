#pragma once

#include <cstddef>
#include <string>

#include "abreast/detail/operand.hpp"
#include "device/signature.hpp"

namespace abreast::detail {

inline bool is_integer(Scalar scalar) { return scalar >= Scalar::boolean && scalar <= Scalar::uint64; }
inline bool is_real(Scalar scalar) { return scalar == Scalar::float32 || scalar == Scalar::float64; }

enum class Conversion { done, loses_fraction, out_of_range };

/// Writes an integer or a real number as a number parameter's type.
Conversion convert_number(const Operand& number, const Parameter& parameter, std::byte* packed);

std::string number_text(const Operand& number);

}  // namespace abreast::detail
