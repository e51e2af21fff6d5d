#include "front/numbers.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <optional>

namespace abreast::detail {
namespace {

struct HalfFormat {
  Scalar scalar;
  int fraction_bits;
  int least_exponent;

  int infinity() const { return 0x8000 - (1 << fraction_bits); }

  double value_of(int bits) const {
    const int exponent = std::max(bits >> fraction_bits, 1) - 1;
    return std::ldexp(bits - (exponent << fraction_bits), exponent + least_exponent - fraction_bits);
  }

  // Nothing where it is out of range.
  std::optional<int> bits_of(double value) const {
    const Parameter parameter{
        .kind = Parameter::Kind::structure, .element = {scalar, 2}, .size = 2, .spelling = ""};
    std::uint16_t bits = 0;
    const Conversion conversion = convert_number({.element = element_of<double>, .data = &value}, parameter,
                                                 reinterpret_cast<std::byte*>(&bits));
    return conversion == Conversion::done ? std::optional<int>(bits) : std::nullopt;
  }
};
constexpr HalfFormat float16{Scalar::float16, 10, -14};
constexpr HalfFormat bfloat16{Scalar::bfloat16, 7, -126};

// A double that is just off a tie becomes the tie if it goes through float.
TEST(Halves, EveryTieRoundsOnceAndToEven) {
  for (const HalfFormat& format : {float16, bfloat16}) {
    for (int bits = 0; bits < format.infinity(); ++bits) {
      const double tie = (format.value_of(bits) + format.value_of(bits + 1)) / 2;
      const auto next = bits + 1 < format.infinity() ? std::optional(bits + 1) : std::nullopt;
      ASSERT_EQ(format.bits_of(-format.value_of(bits)), bits | 0x8000);
      ASSERT_EQ(format.bits_of(std::nextafter(tie, 0)), bits);
      ASSERT_EQ(format.bits_of(tie), bits % 2 == 0 ? bits : next);
      ASSERT_EQ(format.bits_of(std::nextafter(tie, HUGE_VAL)), next);
    }
  }
}

TEST(Halves, OnlyAFiniteNumberIsOutOfRange) {
  for (const HalfFormat& format : {float16, bfloat16}) {
    EXPECT_EQ(format.bits_of(-1e300), std::nullopt);
    EXPECT_EQ(format.bits_of(-HUGE_VAL), format.infinity() | 0x8000);
    EXPECT_EQ(format.bits_of(std::nan("")), 0x7FFF);
  }
}

TEST(Halves, EveryFloat16WidensExactly) {
  const Parameter parameter{.element = element_of<double>, .size = 8, .spelling = ""};
  for (int bits = 0; bits < float16.infinity(); ++bits) {
    double wide = -1;
    convert_number({.element = {Scalar::float16, 2}, .data = &bits}, parameter,
                   reinterpret_cast<std::byte*>(&wide));
    ASSERT_EQ(wide, float16.value_of(bits));
  }
}

}  // namespace
}  // namespace abreast::detail
