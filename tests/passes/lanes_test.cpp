#include "passes/lanes.hpp"

#include <gmock/gmock.h>

namespace abreast::detail {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class LanesTest : public testing::Test {
 protected:
  Mark step(std::initializer_list<Mark> marks, float duration_us = 0) {
    Needs needs;
    for (const Mark mark : marks) needs.add(mark, {});
    return lanes.place(lanes.choose(needs, duration_us, pool).lane, needs, duration_us, after);
  }

  Lanes lanes;
  Lanes::Pool pool{.limit = 3};
  std::vector<Mark> after;
};

TEST_F(LanesTest, AChainStaysOnItsLaneWithNoWait) {
  const Mark first = step({});
  EXPECT_EQ(step({}), (Mark{1, 1}));
  EXPECT_EQ(step({first}), (Mark{0, 2}));
  EXPECT_THAT(after, IsEmpty());
}

TEST_F(LanesTest, WaitsThatOthersImplyAreDropped) {
  const Mark root = step({});
  const Mark left = step({root});
  const Mark right = step({root});
  EXPECT_THAT(after, ElementsAre(root));
  const Mark third = step({right, root});
  EXPECT_THAT(after, IsEmpty());
  step({left, third, root});
  EXPECT_THAT(after, ElementsAre(third));
}

TEST_F(LanesTest, AFinishedStepNeedsNoWaitAndFreesItsLane) {
  const Mark first = step({});
  const Mark second = step({});
  lanes.reach(first);
  EXPECT_EQ(step({second, first}).lane, second.lane);
  EXPECT_THAT(after, IsEmpty());
  EXPECT_EQ(step({}).lane, first.lane);
}

TEST_F(LanesTest, WithNoFreeLaneTheLightestIsShared) {
  step({}, 900);
  step({}, 10);
  step({}, 500);
  EXPECT_EQ(step({}).lane, 1);
}

TEST_F(LanesTest, AStepKeepsToItsKindAndToALimitThatHasShrunk) {
  step({});
  step({});
  const Mark third = step({});
  pool.kind.priority = Priority::urgent;
  EXPECT_EQ(step({third}).lane, 3);
  EXPECT_THAT(after, ElementsAre(third));
  pool = {.limit = 2};
  EXPECT_LT(step({third}).lane, 2);
  EXPECT_THAT(after, ElementsAre(third));
}

TEST_F(LanesTest, ALentLaneIsNeverChosen) {
  const Mark first = step({});
  lanes.set_lent(0, true);
  EXPECT_EQ(step({first}).lane, 1);
  step({});
  lanes.set_lent(1, true);
  lanes.set_lent(2, true);
  EXPECT_EQ(step({}).lane, 3);
}

}  // namespace
}  // namespace abreast::detail
