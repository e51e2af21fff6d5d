#include <gmock/gmock.h>

#include "tasks.hpp"

namespace abreast::detail {
namespace {

using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

TEST(Hazards, ReadersShareAndAWriterFollowsThemAll) {
  Tasks tasks;
  tasks.add({writing(0, 8)});
  EXPECT_THAT(tasks.add({reading(0, 8)}).follows, UnorderedElementsAre(1));
  EXPECT_THAT(tasks.add({reading(4, 8)}).follows, UnorderedElementsAre(1));
  EXPECT_THAT(tasks.add({writing(6, 7)}).follows, UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(tasks.add({writing(0, 2)}).follows, UnorderedElementsAre(1, 2));
}

TEST(Hazards, TouchingAndEmptyRangesAreIndependent) {
  Tasks tasks;
  tasks.add({writing(0, 8)});
  EXPECT_THAT(tasks.add({writing(8, 16)}).follows, IsEmpty());
  EXPECT_THAT(tasks.add({writing(4, 4)}).follows, IsEmpty());
}

TEST(Hazards, ATaskNeverFollowsItself) {
  Tasks tasks;
  EXPECT_THAT(tasks.add({reading(0, 8), writing(4, 12), reading(0, 12)}).follows, IsEmpty());
}

TEST(Hazards, AStaleHintIsHarmless) {
  Tasks tasks;
  std::uint32_t hint = 0;
  const Access whole{.range = {0, 8}, .writes = true, .hint = &hint};
  tasks.add({whole});
  tasks.add({writing(4, 8)});
  EXPECT_THAT(tasks.add({whole}).follows, UnorderedElementsAre(1, 2));
  tasks.hazards.forget({0, 8});
  tasks.add({writing(100, 108)});
  EXPECT_THAT(tasks.add({whole}).follows, IsEmpty());
}

TEST(Hazards, AllToAllNeedsAFewDependenciesATask) {
  constexpr std::uintptr_t tiles = 1000;
  Tasks tasks;
  for (std::uintptr_t round = 0; round < 4; ++round) {
    const std::uintptr_t from = round % 2 * tiles;
    const std::uintptr_t to = tiles - from;
    for (std::uintptr_t tile = 0; tile < tiles; ++tile)
      tasks.add({reading(from, from + tiles), writing(to + tile, to + tile + 1)});
  }
  std::size_t dependencies = 0;
  for (const auto& node : tasks.nodes) dependencies += node.follows.size();
  EXPECT_LT(dependencies, 6 * tasks.nodes.size());
}

TEST(Hazards, OurOwnIdleArraysKeepTheirPlacesAndOthersDoNot) {
  for (const bool ours : {true, false}) {
    Tasks tasks;
    std::uint32_t hint = 0;
    for (std::uintptr_t at = 0; at < 5000; ++at)
      tasks.finished_up_to =
          tasks.add({{.range = {at, at + 1}, .is_forgotten_when_freed = ours, .hint = &hint}}).id;
    EXPECT_EQ(tasks.hazards.tracked_ranges() == 5000, ours);
  }
}

TEST(Hazards, RangesOfFinishedTasksAreDropped) {
  Tasks tasks;
  for (std::uintptr_t at = 0; at < 100'000; ++at) {
    tasks.finished_up_to = tasks.add({writing(2 * at, 2 * at + 1)}).id;
  }
  EXPECT_LE(tasks.hazards.tracked_ranges(), 1024);
}

}  // namespace
}  // namespace abreast::detail
