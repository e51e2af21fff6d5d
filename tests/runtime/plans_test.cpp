#include <latch>

#include <atomic>
#include <thread>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

TEST_P(RuntimeTest, APlanRunsNothingUntilItIsRunAndThenReplaysAGraph) {
  restart({.batching = detail::Batching::always});
  const Kernel add = kernel("add");
  const auto data = zeroed(8);
  const Plan plan = record([&] {
    for (int step = 0; step < 5; ++step) {
      for (const auto& array : data) add[{1, 4}](array, step);
    }
  });
  EXPECT_THAT(data[0].to_vector(), Each(0));
  ran();
  for (int run = 0; run < 3; ++run) plan.run();
  const Counters counted = ran();
  EXPECT_EQ(counted.replays, 3);
  EXPECT_EQ(counted.batches, 15);
  EXPECT_EQ(counted.graphs_built, 1);
  EXPECT_THAT(data[7].to_vector(), Each(30));
}

TEST_P(RealDeviceTest, APlanThatHadToGuessTimesItsFirstRun) {
  const Kernel mix = kernel("mix");
  const auto data = runtime().zeros<unsigned>(2);
  const Plan plan = record([&] {
    for (std::size_t task = 0; task < 6; ++task)
      mix[{1, 1}](data.slice(task % 2, task % 2 + 1), 1, nullptr, 0, 0, 300'000);
  });
  EXPECT_THAT(text_of(plan), AllOf(HasSubstr("a batch of 2"), HasSubstr("first run will time")));
  plan.run().wait();
  EXPECT_EQ(ran().replays, 0);
  plan.run().wait();
  const Counters counted = ran();
  EXPECT_EQ(counted.replays, 1);
  EXPECT_EQ(counted.launches, 6);
  EXPECT_THAT(text_of(plan), HasSubstr("a batch ends with its slowest member"));
}

TEST_P(RuntimeTest, ParametersChangeBetweenRunsWithoutANewGraph) {
  auto from = param(runtime().array(std::vector(4, 1)));
  auto to = param(runtime().zeros<int>(4));
  auto step = param(0);
  const Plan plan = record([&] {
    kernel("add_from")[{1, 4}](to, from);
    kernel("add")[{1, 4}](to, step);
  });
  ran();
  int older = 0;
  int newer = 1;
  for (int number = 0; number < 20; ++number) {
    step.set(number);
    plan.run();
    from.swap_values(to);
    older = std::exchange(newer, older + newer + number);
  }
  EXPECT_THAT(from.value().to_vector(), Each(newer));
  EXPECT_EQ(ran().graphs_built, 1);
}

TEST_P(RuntimeTest, ALaunchKeepsTheArrayThatItsParamHeldWhileAnotherThreadSetsIt) {
  auto from = param(runtime().array(std::vector(4, 1)));
  const auto sum = runtime().zeros<int>(4);
  const Kernel add_from = kernel("add_from");
  int launches = 0;
  std::atomic<bool> done = false;
  std::thread setter([&] {
    for (int round = 0; round < 300; ++round) from.set(runtime().array(std::vector(4, 1)));
    done = true;
  });
  for (; !done; ++launches) add_from[{1, 4}](sum, from);
  setter.join();
  EXPECT_THAT(sum.to_vector(), Each(launches));
}

TEST_P(RuntimeTest, ARepeatedPlanStopsAfterTheRunThatSetsItsFlag) {
  const auto count = runtime().zeros<int>(1);
  const auto done = runtime().zeros<int>(1);
  auto limit = param(0);
  const Plan plan = record([&] { kernel("count_to")[{1, 1}](count, done, limit); });
  for (const auto& [set_at, most] : {std::pair(70, 1000), {1, 1000}, {40, 40}, {90, 25}, {5, 0}}) {
    zero(count);
    limit.set(set_at);
    ran();
    const int expected = std::min(set_at, most);
    EXPECT_EQ(plan.repeat(static_cast<std::size_t>(most), done).result(), expected);
    EXPECT_THAT(count.to_vector(), ElementsAre(expected));
    EXPECT_EQ(ran().replays, runtime().device_info().is_gpu ? std::min(expected, 1) : expected);
  }
  EXPECT_EQ(plan.repeat(3).result(), 3);
  EXPECT_THAT(count.to_vector(), ElementsAre(3));
  EXPECT_THAT(message_of<ArgumentError>([&] { plan.repeat(1, zeroed(1).front()); }),
              HasSubstr("until has 4 elements"));
  EXPECT_THAT(message_of<StateError>([&] { record([&] { plan.repeat(1, done); }); }),
              HasSubstr("in a recording"));
}

TEST_P(RuntimeTest, APlanWithAHostTaskIsRepeatedByTheHostAndItsErrorEndsTheLoop) {
  const auto count = runtime().zeros<int>(1);
  const auto done = runtime().zeros<int>(1);
  int calls = 0;
  const Plan plan = record([&] {
    runtime().host_task(
        [&] {
          if (++calls == 12) throw std::runtime_error("twelve");
        },
        {.writes = {count}});
    kernel("count_to")[{1, 1}](count, done, 9);
  });
  EXPECT_EQ(plan.repeat(100, done).result(), 9);
  zero(count);
  EXPECT_THAT(message_of<TaskError>([&] { plan.repeat(100, done); }), HasSubstr("twelve"));
  EXPECT_EQ(calls, 12);
}

TEST_P(RuntimeTest, ParametersThatComeToOverlapAreOrdered) {
  restart({.batching = detail::Batching::always});
  const auto data = zeroed(2);
  auto first = param(data[0]);
  auto second = param(data[1]);
  const Plan plan = record([&] {
    kernel("add")[{1, 4}](first, 1);
    kernel("add")[{1, 4}](second, 10);
  });
  plan.run();
  EXPECT_EQ(ran().batches, 1);
  second.set(data[0]);
  plan.run();
  EXPECT_EQ(ran().batches, 0);
  EXPECT_THAT(data[0].to_vector(), Each(12));
}

TEST_P(RuntimeTest, AValueThatDoesNotFitIsRefusedBeforeAnythingRuns) {
  const auto data = zeroed(1).front();
  auto amount = param(1L);
  auto source = param(data);
  const auto target = zeroed(1).front();
  const Plan plan = record([&] {
    kernel("add")[{1, 4}](data, amount);
    copy(target, source);
  });
  amount.set(1L << 40);
  EXPECT_THROW(plan.run(), ArgumentError);
  amount.set(2);
  source.set(data.slice(0, 2));
  EXPECT_THROW(plan.run(), ArgumentError);
  source.set(data);
  plan.run();
  EXPECT_THAT(target.to_vector(), Each(2));
}

TEST_P(RuntimeTest, APlansHostTaskSeesItsOwnRunsParametersAndOverlapsTheRest) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  auto step = param(0);
  std::latch go(1);
  std::vector<int> seen;
  const auto note = [&] {
    go.wait();
    seen.push_back(100 * step.value() + data[0].to_vector()[0]);
  };
  const Plan plan = record([&] {
    add[{1, 4}](data[0], step);
    runtime().host_task(note, {.reads = {data[0], step}});
    add[{1, 2}](data[1], 1);
  });
  Task last;
  for (int number = 1; number <= 3; ++number) {
    step.set(number);
    last = plan.run();
  }
  EXPECT_THAT(data[1].to_vector(), ElementsAre(3, 3, 0, 0));
  go.count_down();
  last.wait();
  EXPECT_THAT(seen, ElementsAre(101, 203, 306));

  const Plan forgetful = record([&] { runtime().host_task([&] { step.value(); }); });
  EXPECT_THAT(message_of<TaskError>([&] { forgetful.run().wait(); }), HasSubstr("List the Param"));
}

TEST_P(RuntimeTest, ACallbackIsCalledOnEachRunUnlessItIsCaptured) {
  for (const bool capture : {false, true}) {
    const auto data = zeroed(1).front();
    int calls = 0;
    const auto clear_half = [&](Stream stream) {
      ++calls;
      fill_on(stream, data.data(), 0, 2 * sizeof(int));
    };
    const Plan plan = record([&] {
      kernel("add")[{1, 4}](data, 5);
      runtime().task(clear_half, {.writes = {data}, .capture = capture});
      kernel("add")[{1, 4}](data, 1);
    });
    ran();
    for (int run = 0; run < 3; ++run) plan.run();
    EXPECT_THAT(data.to_vector(), ElementsAre(1, 1, 18, 18));
    const bool captured = capture && GetParam() != "cpu";
    EXPECT_EQ(calls, captured ? 1 : 3);
    EXPECT_EQ(ran().replays, captured ? 3 : 6);
  }
}

TEST_P(RuntimeTest, WaitingForRecordedWorkThrows) {
  const auto data = zeroed(2);
  record([&] {
    const Task task = kernel("add")[{1, 4}](data[0], 1);
    EXPECT_THAT(message_of<StateError>([&] { task.wait(); }), HasSubstr("only recorded"));
    EXPECT_THROW(data[0].to_vector(), StateError);
    EXPECT_THROW(runtime().wait(), StateError);
    EXPECT_THROW(record([] {}), StateError);
    EXPECT_THAT(data[1].to_vector(), Each(0));
  });
  EXPECT_THROW(record([&] { kernel("add")[{1, 4}](data[0]); }), ArgumentError);
  kernel("add")[{1, 4}](data[0], 2);
  EXPECT_THAT(data[0].to_vector(), Each(2));
  EXPECT_TRUE(record([] {}).run().done());
}

TEST_P(RuntimeTest, APlanKeepsItsArraysAndItsRunsKeepThePlan) {
  const auto total = zeroed(1).front();
  const Concurrent scope;
  {
    const Plan inner = record([&] { kernel("add_from")[{1, 4}](total, runtime().array({1, 2, 3, 4})); });
    const Plan outer = record([&] {
      inner.run();
      inner.run();
    });
    outer.run();
    outer.run();
  }
  const auto clutter = zeroed(20);
  EXPECT_THAT(total.to_vector(), ElementsAre(4, 8, 12, 16));
}

TEST_P(RuntimeTest, AFailureInAPlanIsRaisedByItsRun) {
  const auto data = zeroed(2);
  bool fails = true;
  const Plan plan = record([&] {
    runtime().host_task(
        [&] {
          if (fails) throw Error("no");
        },
        {.writes = {data[0]}, .name = "exchange"});
    kernel("add")[{1, 4}](data[0], 1);
    kernel("add")[{1, 2}](data[1], 1);
  });
  EXPECT_EQ(message_of<TaskError>([&] { plan.run().wait(); }), "exchange failed: no");
  fails = false;
  plan.run().wait();
  EXPECT_THAT(data[0].to_vector(), Each(1));
  EXPECT_THAT(data[1].to_vector(), ElementsAre(2, 2, 0, 0));
}

TEST_P(RuntimeTest, APlanPrintsItsLanesBatchesAndWaits) {
  restart({.batching = detail::Batching::always});
  const auto data = zeroed(3);
  const Plan plan = record([&] {
    kernel("add")[{1, 4}](data[0], 1);
    kernel("add")[{1, 4}](data[1], 1);
    kernel("add")[{.grid = 2, .block = 2, .name = "halves"}](data[2], 1);
    kernel("add_from")[{1, 4}](data[0], data[2]);
    runtime().host_task([] {}, {.reads = {data[0], data[1]}, .name = "save"});
  });
  EXPECT_EQ(text_of(plan), "A plan of 5 tasks on " + runtime().device_info().id + R"(
graph of 4 tasks in 3 steps
  lane 0 step 1: add, a batch of 2 with blocks of 4
  lane 1 step 1: halves[2, 2]
  lane 0 step 2: add_from[1, 4]; waits on lane 1 step 1 for argument 2
on the host: save
)");
}

TEST_P(RuntimeTest, IntegerParamsAreOrderedByTheMemoryAtTheirAddresses) {
  restart({.batching = detail::Batching::never});
  const Kernel add = kernel("add");
  const auto data = zeroed(3);
  const auto address = [&](std::size_t index) { return reinterpret_cast<std::uint64_t>(data[index].data()); };
  auto second = param(address(1));
  const auto first = param(address(0));
  const Plan plan = record([&] {
    add[{1, 4}](first, 1);
    add[{1, 4}](second, 10);
    add[{1, 4}](data[2], 100);
  });
  const auto lanes_with = [&](std::size_t index) {
    second.set(address(index));
    plan.run().wait();
    const std::string text = text_of(plan);
    return text.find("lane 2") != std::string::npos ? 3 : 2;
  };
  EXPECT_EQ(lanes_with(1), 3);
  EXPECT_EQ(lanes_with(0), 2);
  EXPECT_EQ(lanes_with(2), 2);
  EXPECT_EQ(lanes_with(1), 3);
  EXPECT_THAT(data[0].to_vector(), Each(14));
  EXPECT_THAT(data[1].to_vector(), Each(20));
  EXPECT_THAT(data[2].to_vector(), Each(410));
}

}  // namespace
}  // namespace abreast::testing
