#include "schedule/batcher.hpp"

#include <gmock/gmock.h>

namespace abreast::detail {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int some_kernel = 0;
constexpr Candidate tiny_launch{
    .kernel = &some_kernel, .block = 32, .blocks = 1, .capacity = 100, .narrow = true, .duration_us = 5};

std::vector<std::uint32_t> group_sizes(const std::vector<Candidate>& independent,
                                       Batching batching = Batching::automatic) {
  Batcher batcher;
  for (const Candidate& candidate : independent) batcher.add(candidate, {});
  std::vector<std::uint32_t> sizes;
  for (const Group& group : batcher.group({batching, 4, 32})) sizes.push_back(group.size);
  return sizes;
}

std::vector<Candidate> copies_of(std::size_t count, float duration_us, bool narrow = true) {
  Candidate candidate = tiny_launch;
  candidate.duration_us = duration_us;
  candidate.narrow = narrow;
  return std::vector(count, candidate);
}

TEST(Batcher, BatchesWhereLaunchingIsTheLimit) {
  EXPECT_THAT(group_sizes(copies_of(2, 5)), ElementsAre(2));
  EXPECT_THAT(group_sizes(copies_of(30, 100)), ElementsAre(30));
  EXPECT_THAT(group_sizes(copies_of(3, 100)), ElementsAre(1, 1, 1));
  EXPECT_THAT(group_sizes(copies_of(3, 5, false)), ElementsAre(3));
  EXPECT_THAT(group_sizes(copies_of(30, 100, false)), Each(1));
}

TEST(Batcher, BatchesLongNarrowKernelsOnlyWhenLanesRunOut) {
  EXPECT_THAT(group_sizes(copies_of(32, 450)), Each(1));
  EXPECT_THAT(group_sizes(copies_of(33, 450)), ElementsAre(33));
}

TEST(Batcher, AnUntimedKernelIsBatchedIfItIsNarrow) {
  EXPECT_THAT(group_sizes(copies_of(2, unmeasured)), ElementsAre(2));
  EXPECT_THAT(group_sizes(copies_of(2, unmeasured, false)), ElementsAre(1, 1));
}

TEST(Batcher, TheSwitchOverridesTheRule) {
  EXPECT_THAT(group_sizes(copies_of(2, 5), Batching::never), ElementsAre(1, 1));
  EXPECT_THAT(group_sizes(copies_of(2, 5000, false), Batching::always), ElementsAre(2));
}

TEST(Batcher, SplitsEvenlyAtCapacityAndBeforeTheGridOverflows) {
  EXPECT_THAT(group_sizes(copies_of(250, 5)), ElementsAre(84, 84, 82));
  std::vector<Candidate> huge = copies_of(4, 5);
  for (Candidate& candidate : huge) candidate.blocks = 1'000'000'000;
  EXPECT_THAT(group_sizes(huge, Batching::always), ElementsAre(2, 2));
}

TEST(Batcher, KeepsBlockShapesApart) {
  std::vector<Candidate> launches = copies_of(5, 5);
  launches[1].block = launches[3].block = {16, 2};
  EXPECT_THAT(group_sizes(launches), ElementsAre(3, 2));
}

TEST(Batcher, AMemberThatMustWaitLongDoesNotHoldUpTheRest) {
  std::vector<Candidate> launches = copies_of(4, 5);
  launches[0].delay_us = 5000;
  EXPECT_THAT(group_sizes(launches), ElementsAre(1, 3));
}

TEST(Batcher, IssuesChainsBreadthFirst) {
  Batcher batcher;
  for (std::uint32_t task = 0; task < 6; ++task) {
    const std::uint32_t previous = task - 1;
    batcher.add({}, std::span(&previous, task % 3 == 0 ? 0 : 1));
  }
  batcher.group({});
  EXPECT_THAT(batcher.order(), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(Durations, OneOddSampleDoesNotMoveTheEstimate) {
  Durations durations;
  EXPECT_EQ(durations.estimate(), unmeasured);
  for (const float sample : {900.0F, 6.0F, 7.0F, 6.0F, 800.0F}) durations.add(sample);
  EXPECT_EQ(durations.estimate(), 7);
  durations.add(850);
  EXPECT_EQ(durations.estimate(), 800);
}

TEST(Durations, FewStepsAreTimed) {
  Durations durations;
  int timed = 0;
  for (int step = 0; step < 10'000; ++step) timed += durations.sample_due(1) ? 1 : 0;
  EXPECT_EQ(timed, 3 + 4);
}

}  // namespace
}  // namespace abreast::detail
