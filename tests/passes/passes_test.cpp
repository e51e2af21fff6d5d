// Each pass by itself: a program's text goes in, and its text comes out.

#include "passes/passes.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "text.hpp"

namespace abreast::detail {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;

constexpr CostModel on_lanes{.sms = 132, .launch_us = 4, .lanes = 32};

std::string after(std::initializer_list<Pass*> passes, std::string_view text,
                  const CostModel& model = on_lanes) {
  return text_of(run_passes({passes.begin(), passes.size()}, parse(text), model));
}

std::string times(int count, std::string_view node) {
  std::string text;
  for (int each = 0; each < count; ++each) text += fmt::format("{}: {}\n", each, node);
  return text;
}

std::vector<std::uint32_t> step_sizes(std::string_view text, Batching batching = Batching::automatic) {
  CostModel model = on_lanes;
  model.batching = batching;
  const Program batched = batch(parse(text), model);
  std::vector<std::uint32_t> sizes;
  sizes.reserve(batched.steps.groups.size());
  for (const Group& group : batched.steps.groups) sizes.push_back(group.members.size);
  return sizes;
}

TEST(OrderPass, ReadersShareAndAWriterFollowsThemAll) {
  EXPECT_EQ(after({order}, R"(
      0: copy writes 0-8
      1: a[1,32] reads 0-8 writes 8-16
      2: a[1,32] reads 4-8 writes 16-24
      3: host writes 6-7
      4: a[1,32] writes 24-32)"),
            tidy(R"(
      0: copy writes 0-8
      1: a[1,32] reads 0-8 writes 8-16 after 0
      2: a[1,32] reads 4-8 writes 16-24 after 0
      3: host writes 6-7 after 0 after 1 after 2
      4: a[1,32] writes 24-32)"));
}

TEST(OrderPass, NothingPassesABarrier) {
  EXPECT_EQ(after({order}, R"(
      0: a[1,32] writes 0-8
      1: b[1,32] barrier
      2: a[1,32] writes 8-16)"),
            tidy(R"(
      0: a[1,32] writes 0-8
      1: b[1,32] barrier after 0
      2: a[1,32] writes 8-16 after 1)"));
}

TEST(OrderPass, ManyWritersMeetManyReadersAtOneJoin) {
  std::string text;
  std::string join = "40: join";
  for (int tile = 0; tile < 40; ++tile) {
    text += fmt::format("{0}: a[1,32] writes {0}-{1}\n", tile, tile + 1);
    join += fmt::format(" after {}", tile);
  }
  EXPECT_EQ(after({order}, text + times(2, "b[1,32] reads 0-40")),
            text + join + "\n41: b[1,32] reads 0-40 after 40\n42: b[1,32] reads 0-40 after 40\n");
}

TEST(OrderPass, AnUrgentReaderLendsNothingToOtherReadersThatItHasJoined) {
  const std::string readers = times(40, "a[1,32] reads 0-8");
  const std::string ordered = after({order, lend_urgency}, readers + "40: b[1,32] urgent reads 0-4");
  EXPECT_THAT(ordered, ::testing::StartsWith(readers + "40: join after 0"));
}

TEST(LendUrgencyPass, ReachesAllThatAnUrgentNodeNeedsAndNoMore) {
  EXPECT_EQ(after({lend_urgency}, R"(
      0: a[1,32]
      1: b[1,32]
      2: copy after 0
      3: c[1,32] urgent after 2
      4: b[1,32] after 3)"),
            tidy(R"(
      0: a[1,32] lent
      1: b[1,32]
      2: copy lent after 0
      3: c[1,32] urgent after 2
      4: b[1,32] after 3)"));
}

TEST(SplitPass, WorkThatAHostTaskDoesNotTouchGetsAPartOfItsOwn) {
  EXPECT_EQ(after({split}, R"(
      0: pack[1,32]
      1: host after 0
      2: unpack[1,32] after 1
      3: interior[1,32]
      4: boundary[1,32] after 2 after 3)"),
            tidy(R"(
      0: pack[1,32]
      1: host after 0 part 2
      2: unpack[1,32] after 1 part 3
      3: interior[1,32] part 1
      4: boundary[1,32] after 2 after 3 part 3)"));
}

TEST(SplitPass, UrgentWorkGoesFirstAndApart) {
  EXPECT_EQ(after({split}, R"(
      0: a[1,32]
      1: b[1,32] urgent
      2: a[1,32] after 0)"),
            tidy(R"(
      0: a[1,32] part 1
      1: b[1,32] urgent
      2: a[1,32] after 0 part 1)"));
}

TEST(BatchPass, GoesLevelByLevelAndKeepsKernelsAndBlocksApart) {
  EXPECT_THAT(after({batch}, R"(
      0: a[1,32]
      1: a[1,32] after 0
      2: a[2,32]
      3: a[1,32] after 2
      4: a[1,16x2]
      5: b[1,32])"),
              EndsWith(tidy(R"(
      step of 0 2
      step of 4
      step of 5
      step of 1 3)")));
}

TEST(BatchPass, AMemberThatMustWaitLongDoesNotHoldUpTheRest) {
  EXPECT_THAT(after({batch}, "0: a[1,32] delay 5000\n" + times(2, "a[1,32]")),
              EndsWith("step of 0\nstep of 1 2\n"));
}

TEST(BatchPass, BatchesWhereLaunchingIsTheLimit) {
  EXPECT_THAT(step_sizes(times(2, "a[1,32] takes 5")), ElementsAre(2));
  EXPECT_THAT(step_sizes(times(30, "a[1,32] takes 100")), ElementsAre(30));
  EXPECT_THAT(step_sizes(times(3, "a[1,32] takes 100")), ElementsAre(1, 1, 1));
  EXPECT_THAT(step_sizes(times(3, "a[133,32] takes 5")), ElementsAre(3));
  EXPECT_THAT(step_sizes(times(30, "a[133,32] takes 100")), Each(1));
}

TEST(BatchPass, BatchesLongNarrowKernelsOnlyWhenLanesRunOut) {
  EXPECT_THAT(step_sizes(times(32, "a[1,32] takes 450")), Each(1));
  EXPECT_THAT(step_sizes(times(33, "a[1,32] takes 450")), ElementsAre(33));
}

TEST(BatchPass, AnUntimedKernelIsBatchedIfItIsNarrow) {
  EXPECT_THAT(step_sizes(times(2, "a[132,32] untimed")), ElementsAre(2));
  EXPECT_THAT(step_sizes(times(2, "a[133,32] untimed")), ElementsAre(1, 1));
}

TEST(BatchPass, TheSwitchOverridesTheRuleButNotWhatAKernelCanDo) {
  EXPECT_THAT(step_sizes(times(2, "a[1,32] takes 5"), Batching::never), ElementsAre(1, 1));
  EXPECT_THAT(step_sizes(times(2, "a[133,32] takes 5000"), Batching::always), ElementsAre(2));
  for (const char* node : {"plain[1,32]", "a[1,32] whole", "a[1,1024]", "copy"})
    EXPECT_THAT(step_sizes(times(2, node), Batching::always), ElementsAre(1, 1)) << node;
}

TEST(BatchPass, SplitsEvenlyAtCapacityAndBeforeTheGridOverflows) {
  EXPECT_THAT(step_sizes(times(250, "a[1,32] takes 5")), ElementsAre(84, 84, 82));
  EXPECT_THAT(step_sizes(times(4, "a[1000000000,32]"), Batching::always), ElementsAre(2, 2));
}

TEST(ShareSmsPass, SetsOnlyIndependentHeavyKernelsApart) {
  EXPECT_EQ(after({share_sms}, R"(
      0: copy
      1: a[500,32] takes 900 after 0
      2: b[500,32] takes 900
      3: a[500,32] takes 900 after 1
      4: c[1,32] takes 900
      5: b[500,32] takes 900 after 2 after 3)",
                  {.sms = 132, .split = {.first = 7, .rest = 8}}),
            tidy(R"(
      0: copy
      1: a[500,32] takes 900 after 0 first share 7
      2: b[500,32] takes 900 second share 8
      3: a[500,32] takes 900 after 1 first share 7
      4: c[1,32] takes 900
      5: b[500,32] takes 900 after 2 after 3)"));
  EXPECT_EQ(after({share_sms}, times(2, "a[500,32]")), "0: a[500,32] first\n1: a[500,32] second\n");
}

TEST(ShareSmsPass, KeepsReservedSmsForUrgentWork) {
  EXPECT_EQ(after({share_sms}, R"(
      0: a[1,32] urgent
      1: a[1,32] lent
      2: a[1,32] whole)",
                  {.sms = 132, .reserved = {.first = 1, .rest = 2}}),
            tidy(R"(
      0: a[1,32] urgent share 1
      1: a[1,32] lent share 2
      2: a[1,32] whole)"));
}

TEST(PlacePass, AChainKeepsItsLaneAndImpliedWaitsAreDropped) {
  EXPECT_THAT(after({batch, place}, R"(
      0: a[1,32]
      1: b[1,32] after 0
      2: c[1,32] after 0
      3: a[1,32] after 1 after 2 after 0)"),
              EndsWith(tidy(R"(
      step of 0 at 0.1
      step of 1 at 0.2
      step of 2 at 1.1 after 0.1
      step of 3 at 0.3 after 1.1)")));
}

TEST(PlacePass, SharesTheLightestLaneWhenThereAreNoMore) {
  EXPECT_THAT(after({batch, place}, R"(
      0: a[1,32] takes 900
      1: b[1,32] takes 30
      2: c[1,32])",
                    {.lanes = 2}),
              EndsWith("step of 0 at 0.1\nstep of 1 at 1.1\nstep of 2 at 1.2\n"));
}

}  // namespace
}  // namespace abreast::detail
