#include "replay/tuner.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace abreast::detail {
namespace {

template <class Time>
int runs_to_settle(Tuner& tuner, const Time& time) {
  int runs = 0;
  for (; const auto next = tuner.next(); ++runs) tuner.report(*next, time(*next));
  return runs;
}

TEST(Tuner, FindsTheBestSplitWhereverItIs) {
  for (std::uint32_t best = 4; best < 132; best += 4) {
    const std::array others{Batching::never, Batching::always};
    Tuner tuner(Batching::automatic, others, 132);
    const auto time = [&](Schedule schedule) {
      const auto sms = static_cast<float>(schedule.first_sms);
      return sms == 0 ? 1500
                      : 1000 * std::max(static_cast<float>(best) / sms,
                                        static_cast<float>(132 - best) / (132 - sms));
    };
    EXPECT_LE(runs_to_settle(tuner, time), 11);
    EXPECT_EQ(tuner.best(), (Schedule{Batching::automatic, best}));
  }
}

TEST(Tuner, KeepsTheUsualScheduleUnlessAnotherIsClearlyFaster) {
  for (const float unbatched : {0.99F, 0.9F}) {
    Tuner tuner(Batching::automatic, std::array{Batching::never}, 0);
    EXPECT_EQ(runs_to_settle(tuner,
                             [&](Schedule each) { return each.batching == Batching::never ? unbatched : 1; }),
              4);
    EXPECT_EQ(tuner.best().batching, unbatched < 0.95F ? Batching::never : Batching::automatic);
  }
  EXPECT_FALSE(Tuner(Batching::automatic, {}, 0).next());
}

TEST(Tuner, TriesNoSplitOfAShortRun) {
  Tuner tuner(Batching::automatic, std::array{Batching::never}, 132);
  EXPECT_EQ(runs_to_settle(tuner, [](Schedule) { return 150.0F; }), 4);
  EXPECT_EQ(tuner.trials().back().schedule, Schedule{Batching::never});
}

}  // namespace
}  // namespace abreast::detail
