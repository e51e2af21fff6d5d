#include <gmock/gmock.h>

#include "program.hpp"

namespace abreast::detail {
namespace {

using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST(Hazards, ReadersShareAndAWriterFollowsThemAll) {
  Program program;
  program.add({writing(0, 8)});
  EXPECT_THAT(program.add({reading(0, 8)}).follows, UnorderedElementsAre(1));
  EXPECT_THAT(program.add({reading(4, 8)}).follows, UnorderedElementsAre(1));
  EXPECT_THAT(program.add({writing(6, 7)}).follows, UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(program.add({writing(0, 2)}).follows, UnorderedElementsAre(1, 2));
}

TEST(Hazards, TouchingAndEmptyRangesAreIndependent) {
  Program program;
  program.add({writing(0, 8)});
  EXPECT_THAT(program.add({writing(8, 16)}).follows, IsEmpty());
  EXPECT_THAT(program.add({writing(4, 4)}).follows, IsEmpty());
}

TEST(Hazards, ATaskNeverFollowsItself) {
  Program program;
  EXPECT_THAT(program.add({reading(0, 8), writing(4, 12), reading(0, 12)}).follows, IsEmpty());
}

TEST(Hazards, AStaleHintIsHarmless) {
  Program program;
  std::uint32_t hint = 0;
  const Access whole{.range = {0, 8}, .writes = true, .hint = &hint};
  program.add({whole});
  program.add({writing(4, 8)});
  EXPECT_THAT(program.add({whole}).follows, UnorderedElementsAre(1, 2));
  program.hazards.forget({0, 8});
  program.add({writing(100, 108)});
  EXPECT_THAT(program.add({whole}).follows, IsEmpty());
}

TEST(Hazards, AllToAllNeedsAFewDependenciesATask) {
  constexpr std::uintptr_t tiles = 1000;
  Program program;
  for (std::uintptr_t round = 0; round < 4; ++round) {
    const std::uintptr_t from = round % 2 * tiles;
    const std::uintptr_t to = tiles - from;
    for (std::uintptr_t tile = 0; tile < tiles; ++tile)
      program.add({reading(from, from + tiles), writing(to + tile, to + tile + 1)});
  }
  std::size_t dependencies = 0;
  for (const auto& node : program.nodes) dependencies += node.follows.size();
  EXPECT_LT(dependencies, 6 * program.nodes.size());
}

TEST(Hazards, RangesOfFinishedTasksAreDropped) {
  Program program;
  for (std::uintptr_t at = 0; at < 100'000; ++at) {
    program.finished_up_to = program.add({writing(2 * at, 2 * at + 1)}).id;
  }
  EXPECT_LE(program.hazards.tracked_ranges(), 1024);
}

}  // namespace
}  // namespace abreast::detail
