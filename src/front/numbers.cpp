#include "front/numbers.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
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

template <class Real>
Real stored(const Operand& number) {
  Real real{};
  std::memcpy(static_cast<void*>(&real), number.data, sizeof real);
  return real;
}

double real_of(const Operand& number) {
  const Scalar scalar = number.element.scalar;
  if (is_integer(scalar)) return integer_of(number).as_real();
  if (scalar == Scalar::float16) return __half2float(stored<__half>(number));
  return scalar == Scalar::float32 ? stored<float>(number) : stored<double>(number);
}

bool fits(Integer value, const Parameter& parameter) {
  if (parameter.element.scalar == Scalar::boolean) return value.bits <= 1;
  const unsigned width = 8 * parameter.size;
  const std::uint64_t largest_signed = (std::uint64_t{1} << (width - 1)) - 1;
  const bool takes_signed = is_signed(parameter.element.scalar);
  if (value.negative) return (takes_signed || parameter.sign_unknown) && ~value.bits <= largest_signed;
  return value.bits <= (takes_signed && !parameter.sign_unknown ? largest_signed : 2 * largest_signed + 1);
}

bool is_half(Element element) {
  return element.size == 2 && (element.scalar == Scalar::float16 || element.scalar == Scalar::bfloat16);
}

bool is_complex(Scalar scalar) { return scalar == Scalar::complex64 || scalar == Scalar::complex128; }

// cuComplex is float2, and cuDoubleComplex is double2.
bool is_pair_of_reals(Element element) {
  return is_real(element.scalar) && element.size == (element.scalar == Scalar::float32 ? 8 : 16);
}

Conversion write_real(double wide, std::uint32_t size, std::byte* packed) {
  if (size == sizeof wide) {
    std::memcpy(packed, &wide, sizeof wide);
    return Conversion::done;
  }
  if (std::isfinite(wide) && std::abs(wide) > std::numeric_limits<float>::max())
    return Conversion::out_of_range;
  const auto single = static_cast<float>(wide);
  std::memcpy(packed, &single, sizeof single);
  return Conversion::done;
}

// CUDA's halves round a double once. Eigen's go through float, and so round twice.
template <class Half>
Conversion write_half(double wide, std::byte* packed) {
  const Half half(wide);
  if (std::isfinite(wide) && std::isinf(static_cast<float>(half))) return Conversion::out_of_range;
  std::memcpy(packed, &half, sizeof half);
  return Conversion::done;
}

Conversion write_complex(const Operand& number, std::uint32_t size, std::byte* packed) {
  std::complex<double> wide;
  if (is_complex(number.element.scalar)) {
    const bool single = number.element.scalar == Scalar::complex64;
    Operand part{.element = single ? element_of<float> : element_of<double>, .data = number.data};
    wide.real(real_of(part));
    part.data = static_cast<const std::byte*>(number.data) + part.element.size;
    wide.imag(real_of(part));
  } else {
    wide = real_of(number);
  }
  return std::max(write_real(wide.real(), size / 2, packed),
                  write_real(wide.imag(), size / 2, packed + size / 2));
}

}  // namespace

bool converts(Element given, const Parameter& parameter) {
  const Element wanted = parameter.element;
  if (parameter.kind != Parameter::Kind::structure)
    return is_number(given) || given.scalar == Scalar::float16;
  if (is_half(wanted)) return is_number(given) || given.scalar == Scalar::float16;
  const bool one_complex =
      is_complex(wanted.scalar) && wanted.size == (wanted.scalar == Scalar::complex64 ? 8 : 16);
  return is_complex(given.scalar) ? one_complex || is_pair_of_reals(wanted) : one_complex && is_number(given);
}

Conversion convert_number(const Operand& number, const Parameter& parameter, std::byte* packed) {
  if (parameter.kind == Parameter::Kind::structure) {
    if (!is_half(parameter.element)) return write_complex(number, parameter.size, packed);
    return parameter.element.scalar == Scalar::float16 ? write_half<__half>(real_of(number), packed)
                                                       : write_half<__nv_bfloat16>(real_of(number), packed);
  }
  if (!is_real(parameter.element.scalar)) {
    if (!is_integer(number.element.scalar)) return Conversion::loses_fraction;
    const Integer value = integer_of(number);
    if (!fits(value, parameter)) return Conversion::out_of_range;
    std::memcpy(packed, &value.bits, parameter.size);
    return Conversion::done;
  }
  return write_real(real_of(number), parameter.size, packed);
}

std::string number_text(const Operand& number) {
  if (is_real(number.element.scalar)) return fmt::format("{}", real_of(number));
  const Integer value = integer_of(number);
  return value.negative ? std::to_string(static_cast<std::int64_t>(value.bits)) : std::to_string(value.bits);
}

}  // namespace abreast::detail
