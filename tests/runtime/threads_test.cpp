#include <atomic>
#include <chrono>
#include <latch>
#include <thread>

#include "program/cost_model.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

TEST_P(RuntimeTest, ThreadsShareArraysWithNoSetUp) {
  constexpr int rounds = 40;
  const auto shared = zeroed(1).front();
  const auto ones = runtime().array(std::vector(4, 1));
  const auto work = [&](int number) {
    const Kernel add_from = kernel("add_from");
    const auto own = runtime().zeros<int>(4);
    const Plan plan = record([&] { add_from[{1, 4}](own, ones); });
    for (int round = 1; round <= rounds; ++round) {
      std::optional<Concurrent> scope;
      if ((round + number) % 2 == 0) scope.emplace();
      add_from[{1, 4}](shared, ones);
      plan.run();
      runtime().host_task([&] { copy(own, own.to_vector()); }, {.writes = {own}});
      if (round % 10 == 0) {
        EXPECT_THAT(own.to_vector(), Each(round));
      }
    }
    runtime().wait();
  };
  {
    std::vector<std::jthread> threads(6);
    for (int number = 0; std::jthread & thread : threads) thread = std::jthread(work, number++);
  }
  EXPECT_THAT(shared.to_vector(), Each(6 * rounds));
}

TEST_P(RealDeviceTest, OneThreadsWaitNeverHoldsUpAnother) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  // Freeing or pinning memory for the first time may wait for the whole GPU, so each is done once before.
  data[1].to_vector();
  const Gate gate(runtime(), data[0]);
  const std::jthread waits([&] { gate.task.wait(); });
  const std::jthread downloads([&] { EXPECT_THAT(data[0].to_vector(), ElementsAre(1, 0, 0, 0)); });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));

  std::jthread([&] {
    for (int step = 0; step < 100; ++step) add[{1, 4}](data[1], 1);
    runtime().wait();
    EXPECT_THAT(data[1].to_vector(), Each(100));
  }).join();
  EXPECT_FALSE(gate.task.done());
  gate.open();
}

TEST_P(RuntimeTest, AScopeAndAnErrorBelongToTheirThread) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  runtime().host_task([] { throw 1; });
  const Concurrent scope;
  add[{1, 4}](data[0], 1);
  ran();
  std::jthread([&] {
    add[{1, 4}](data[1], 1);
    EXPECT_EQ(ran().launches, 1);
    EXPECT_THAT(data[0].to_vector(), Each(1));
    runtime().wait();
  }).join();
  EXPECT_THROW(runtime().wait(), TaskError);
}

TEST_P(RuntimeTest, SubmissionBlocksPastTheLimitOfUnfinishedTasks) {
  constexpr std::size_t limit = detail::costs::most_unfinished;
  const auto data = zeroed(1).front();
  const auto other = zeroed(1).front();
  std::latch go(1);
  std::atomic<std::size_t> submitted = 0;
  std::jthread flood([&] {
    runtime().host_task([&] { go.wait(); }, {.writes = {data}});
    for (; submitted < limit + limit / 4 + 1; ++submitted) copy(data, data);
  });
  while (submitted < limit - 2) std::this_thread::yield();
  for (std::size_t before = 0; before != submitted;
       std::this_thread::sleep_for(std::chrono::milliseconds(100)))
    before = submitted;
  EXPECT_LE(submitted, limit + limit / 4);
  EXPECT_THAT(other.to_vector(), Each(0));
  go.count_down();
}

}  // namespace
}  // namespace abreast::testing
