#include "runtime/numbers.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace abreast::detail {
namespace {

static_assert(std::endian::native == std::endian::little,
              "An integer is narrowed by dropping its last bytes.");

bool is_signed(Scalar scalar) { return scalar >= Scalar::int8 && scalar <= Scalar::int64; }

struct Integer {
  std::uint64_t bits = 0;  // sign-extended
  bool negative = false;

  double as_real() const {
    return negative ? static_cast<double>(static_cast<std::int64_t>(bits)) : static_cast<double>(bits);
  }
};

Integer integer_of(const Operand& number) {
  Integer value;
  std::memcpy(&value.bits, number.data, number.element.size);
  const unsigned width = 8 * number.element.size;
  value.negative = is_signed(number.element.scalar) && (value.bits >> (width - 1)) != 0;
  if (value.negative && width < 64) value.bits |= ~std::uint64_t{0} << width;
  return value;
}

double real_of(const Operand& number) {
  if (is_integer(number.element.scalar)) return integer_of(number).as_real();
  float single = 0;
  double wide = 0;
  const bool is_single = number.element.scalar == Scalar::float32;
  std::memcpy(is_single ? static_cast<void*>(&single) : &wide, number.data, number.element.size);
  return is_single ? single : wide;
}

bool fits(Integer value, const Parameter& parameter) {
  if (parameter.element.scalar == Scalar::boolean) return value.bits <= 1;
  const unsigned width = 8 * parameter.size;
  const std::uint64_t largest_signed = (std::uint64_t{1} << (width - 1)) - 1;
  const bool takes_signed = is_signed(parameter.element.scalar);
  if (value.negative) return (takes_signed || parameter.sign_unknown) && ~value.bits <= largest_signed;
  return value.bits <= (takes_signed && !parameter.sign_unknown ? largest_signed : 2 * largest_signed + 1);
}

}  // namespace

Conversion convert_number(const Operand& number, const Parameter& parameter, std::byte* packed) {
  if (!is_real(parameter.element.scalar)) {
    if (is_real(number.element.scalar)) return Conversion::loses_fraction;
    const Integer value = integer_of(number);
    if (!fits(value, parameter)) return Conversion::out_of_range;
    std::memcpy(packed, &value.bits, parameter.size);
    return Conversion::done;
  }

  const double wide = real_of(number);
  if (parameter.element.scalar == Scalar::float64) {
    std::memcpy(packed, &wide, sizeof wide);
    return Conversion::done;
  }
  if (std::isfinite(wide) && std::abs(wide) > std::numeric_limits<float>::max())
    return Conversion::out_of_range;
  const auto single = static_cast<float>(wide);
  std::memcpy(packed, &single, sizeof single);
  return Conversion::done;
}

std::string number_text(const Operand& number) {
  if (is_real(number.element.scalar)) return fmt::format("{}", real_of(number));
  const Integer value = integer_of(number);
  return value.negative ? std::to_string(static_cast<std::int64_t>(value.bits)) : std::to_string(value.bits);
}

}  // namespace abreast::detail
