// Which words of two watched calls are taken to move with an argument.

#include "watch/comparison.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace abreast::detail::watch {
namespace {

using ::testing::ElementsAre;

// A call that copies from `from` to `to`.
Sighting copying(std::uintptr_t to, std::uintptr_t from, Range argument, std::vector<Range> temporaries) {
  Sighting sighting{{}, {{argument}}};
  sighting.work.program.add(
      {.operation = Copy{reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), 8}});
  sighting.work.blocks = std::move(temporaries);
  return sighting;
}

TEST(Comparison, ATemporaryThatMovesAsFarAsItsNeighbourIsNoPartOfIt) {
  for (const std::uintptr_t bytes : {400U, 512U}) {
    const auto at = [&](std::uintptr_t start) {
      return copying(start + 512, start, {start, start + bytes}, {{start + 512, start + 512 + bytes}});
    };
    const Comparison found = compare(at(0x10000), at(0x10200));
    EXPECT_EQ(found.why_not, "");
    EXPECT_THAT(found.movement.slots, ElementsAre(Slot{.node = 0, .offset = 8, .input = 0}));
    EXPECT_THAT(found.movement.may_move, ElementsAre(true));
  }
}

TEST(Comparison, AnAddressJustBeforeAnArgumentMovesWithIt) {
  const auto at = [](std::uintptr_t start) {
    return copying(0x900000, start - 64, {start, start + 400}, {});
  };
  EXPECT_THAT(compare(at(0x10000), at(0x20000)).movement.slots,
              ElementsAre(Slot{.node = 0, .offset = 8, .input = 0}));
}

TEST(Comparison, HalfAnAddressMovesOnlyIfItIsTheArgumentsOwn) {
  using enum Slot::Bits;
  cuda::CudaKernel kernel;
  kernel.description.signature = {{{.kind = Parameter::Kind::structure, .size = 24}}, 24};
  // A struct of the half, a number, the whole address, and then perhaps the other half.
  const auto movement = [&](int dropped_bits, bool has_high_half, std::uint64_t next = 0x7F0B63E20000) {
    const auto at = [&](std::uint64_t start) {
      const std::array<std::uint64_t, 3> words{
          0x3F80000000000000U | static_cast<std::uint32_t>(start >> dropped_bits), start,
          has_high_half ? start >> 32 : 0};
      Sighting sighting{{}, {{{start, start + 4096}}}};
      sighting.work.program.add(
          {.operation = Launch{.kernel = &kernel, .arguments = std::as_bytes(std::span(words))}});
      return sighting;
    };
    return compare(at(0x7F0B63E17E00), at(next)).movement;
  };
  EXPECT_THAT(movement(0, false).slots, ElementsAre(Slot{0, 0, 0, low_half}, Slot{0, 8, 0}));
  EXPECT_THAT(movement(0, false).may_move, ElementsAre(true));
  EXPECT_THAT(movement(4, false).may_move, ElementsAre(false));
  EXPECT_EQ(movement(0, true).slots.back(), (Slot{0, 16, 0, suspected_high_half}));
  EXPECT_EQ(movement(0, true, 0x7F0C00000000).slots.back(), (Slot{0, 16, 0, high_half}));
}

}  // namespace
}  // namespace abreast::detail::watch
