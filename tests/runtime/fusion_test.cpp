#include <chrono>
#include <thread>

#include "support/fake_gpu.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

class Fusing : public RuntimeTest {
 protected:
  // Waits for work that is done in the background.
  template <class Run>
  static bool eventually(const Run& run) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!run()) {
      if (std::chrono::steady_clock::now() > end) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
  }
};
INSTANTIATE_TEST_SUITE_P(On, Fusing, ::testing::Values("fake", "cuda"), device_name);

TEST_P(Fusing, ChainsLongerThanATableTakeNewParams) {
  restart({.fusing = detail::Fusing::always});
  const auto data = zeroed(3);
  const auto sums = zeroed(3);
  Param<int> amount(1);
  const Plan plan = record([&] {
    for (int step = 0; step < 500; ++step) {
      for (std::size_t chain = 0; chain < 3; ++chain) {
        kernel("add")[{1, 4}](data[chain], amount);
        kernel("add_from")[{1, 2}](sums[chain], data[chain]);
      }
    }
  });
  plan.run().wait();  // it times the kernels
  ran();
  plan.run();
  amount.set(-2);
  plan.run();
  EXPECT_THAT(data[2].to_vector(), Each(0));
  EXPECT_THAT(sums[1].to_vector(), ElementsAre(750'000, 750'000, 0, 0));
  const Counters counted = ran();
  EXPECT_EQ(counted.fused_launches, 6000);
  EXPECT_EQ(counted.batched_launches, 6000);
  EXPECT_EQ(counted.batches, 6);
  EXPECT_THAT(text_of(plan),
              AllOf(HasSubstr("3000 tasks in 3 steps"), HasSubstr("launches fused in 3 blocks of 4")));
}

TEST_P(Fusing, IsKeptOnlyIfItIsMeasuredToWin) {
  for (const bool wins : {true, false}) {
    if (!wins && GetParam() != "fake") continue;
    restart({.fusing = detail::Fusing::automatic});
    const auto data = zeroed(1)[0];
    const Plan plan = record([&] {
      for (int step = 0; step < 200; ++step) kernel("add")[{1, 4}](data, 1);
    });
    int runs = 0;
    const auto run_is_fused = [&] {
      const Task run = plan.run();
      const bool is_fused = ran().fused_launches != 0;
      if (GetParam() == "fake") fake().kernel_milliseconds = is_fused == wins ? 500 : 2000;
      run.wait();
      ++runs;
      return is_fused;
    };
    if (GetParam() == "fake") fake().set_stopped(true);
    EXPECT_FALSE(run_is_fused());
    ASSERT_TRUE(eventually([&] {
      run_is_fused();
      return text_of(plan).find("with its chains fused") != std::string::npos;
    }));
    EXPECT_EQ(run_is_fused(), wins) << text_of(plan);
    EXPECT_EQ(text_of(plan).find("so they are not fused") == std::string::npos, wins);
    EXPECT_THAT(data.to_vector(), Each(200 * runs));
  }
}

TEST_P(Fusing, AWindowThatComesBackWithMoreBlocksIsNoLongerFused) {
  restart({.fusing = detail::Fusing::always});
  const auto data = zeroed(1, 8)[0];
  int runs = 0;
  const auto run = [&](unsigned grid) {
    {
      const Concurrent scope;
      for (int step = 0; step < 20; ++step) kernel("add")[{grid, 4}](data, runs);
    }
    runtime().wait();
    ++runs;
    return ran();
  };
  ASSERT_TRUE(eventually([&] { return run(1).fused_launches == 20; }));
  EXPECT_EQ(run(1).fused_launches, 20);
  const Counters wider = run(2);
  EXPECT_EQ(wider.replays, 1);
  EXPECT_EQ(wider.launches, 20);
  EXPECT_EQ(data.to_vector().front(), 10 * runs * (runs - 1));
  EXPECT_EQ(data.to_vector().back(), 20 * (runs - 1));
}

TEST_P(Fusing, APlanMayGoWhileItsFusionIsCompiled) {
  restart({.fusing = detail::Fusing::automatic});
  const auto data = zeroed(1, 77)[0];
  {
    const Plan plan = record([&] {
      for (int step = 0; step < 10; ++step) kernel("add")[{1, 77}](data, 1);
    });
    for (int run = 0; run < 3; ++run) plan.run().wait();
  }
  EXPECT_THAT(data.to_vector(), Each(30));
}

}  // namespace
}  // namespace abreast::testing
