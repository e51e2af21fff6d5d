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
  const auto at = [](std::uintptr_t start) { return copying(0x900000, start - 64, {start, start + 400}, {}); };
  EXPECT_THAT(compare(at(0x10000), at(0x20000)).movement.slots,
              ElementsAre(Slot{.node = 0, .offset = 8, .input = 0}));
}

}  // namespace
}  // namespace abreast::detail::watch
