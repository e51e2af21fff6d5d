// Which words of two watched calls are taken to move with an argument.

#include "watch/comparison.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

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

// Two calls that launch a kernel with a struct of three words, which `words` gives for the argument's start.
Comparison launching(const std::function<std::array<std::uint64_t, 3>(std::uint64_t)>& words,
                     std::uint64_t second = 0x7F0B63E20000) {
  static cuda::CudaKernel kernel;
  kernel.description.signature = {{{.kind = Parameter::Kind::structure, .size = 24}}, 24};
  const auto at = [&](std::uint64_t start) {
    const std::array own = words(start);
    Sighting sighting{{}, {{{start, start + 512}}}};
    sighting.work.blocks = {{start + 512, start + 1024}};
    sighting.work.program.add(
        {.operation = Launch{.kernel = &kernel, .arguments = std::as_bytes(std::span(own))}});
    return sighting;
  };
  return compare(at(0x7F0B63E17E00), at(second));
}

using Three = std::array<std::uint64_t, 3>;

TEST(Comparison, AnArgumentsEndThatIsATemporarysStartIsRefused) {
  EXPECT_THAT(launching([](std::uint64_t start) { return Three{start, start + 512}; }).why_not,
              ::testing::HasSubstr("cannot be told from"));
}

TEST(Comparison, ArraysThatMovedTogetherAreTiedByTheirDistance) {
  cuda::CudaKernel kernel;
  kernel.description.signature = {{{.kind = Parameter::Kind::structure, .size = 16}}, 16};
  const auto ties = [&](std::uint64_t number, const Movement* known) {
    const auto at = [&](std::uint64_t start) {
      const std::array words{start, number};
      Sighting sighting{{}, {{{start, start + 8}}, {{start + 0x4000, start + 0x4008}}}};
      sighting.work.program.add(
          {.operation = Launch{.kernel = &kernel, .arguments = std::as_bytes(std::span(words))}});
      return sighting;
    };
    return compare(at(0x100000), at(0x200000), known).movement.ties.size();
  };
  const Movement seen_apart{.slots = {}, .may_move = {true, true}, .ties = {}, .moved_apart = {{0, 1}}};
  EXPECT_EQ(ties(0x1000, nullptr), 1);
  EXPECT_EQ(ties(0x1001, nullptr), 0);
  EXPECT_EQ(ties(0x1000, &seen_apart), 0);
}

TEST(Comparison, HalfAnAddressMovesOnlyIfItIsTheArgumentsOwn) {
  using enum Slot::Bits;
  const auto low = [](std::uint64_t bits) { return 0x3F80000000000000U | static_cast<std::uint32_t>(bits); };
  const Movement left_over =
      launching([&](std::uint64_t start) { return Three{low(start), start}; }).movement;
  EXPECT_THAT(left_over.slots, ElementsAre(Slot{0, 0, 0, low_half}, Slot{0, 8, 0}));
  EXPECT_THAT(left_over.may_move, ElementsAre(true));
  EXPECT_THAT(launching([&](std::uint64_t start) { return Three{low(start >> 4)}; }).movement.may_move,
              ElementsAre(false));

  const auto split = [&](std::uint64_t start) { return Three{low(start), 0, start >> 32}; };
  EXPECT_EQ(launching(split).movement.slots.back(), (Slot{0, 16, 0, suspected_high_half}));
  EXPECT_EQ(launching(split, 0x7F0C00000000).movement.slots.back(), (Slot{0, 16, 0, high_half}));
  const auto tagged = [](std::uint64_t start) { return Three{start | 5ULL << 48}; };
  EXPECT_EQ(launching(tagged).movement.slots.back(), (Slot{0, 4, 0, suspected_high_half}));
}

}  // namespace
}  // namespace abreast::detail::watch
