#include "program/cost_model.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

// Timings of the CPU device are those of a busy machine, so tests of what batches take the rule out.
constexpr detail::Settings always_batch{.batching = detail::Batching::always};

TEST_P(RuntimeTest, AScopeTurnsIndependentLaunchesIntoBatches) {
  const Kernel add = kernel("add");
  const auto data = zeroed(64);
  ran();
  {
    const Concurrent scope;
    for (const auto& array : data) {
      for (int step = 0; step < 100; ++step) add[{1, 4}](array, step);
    }
    EXPECT_EQ(ran().batches, 0);
  }
  for (const auto& array : data) EXPECT_THAT(array.to_vector(), Each(4950));
  const Counters counted = ran();
  EXPECT_EQ(counted.batches, 100);
  EXPECT_EQ(counted.batched_launches, 6400);
  EXPECT_EQ(counted.launches, 0);
}

TEST_P(RuntimeTest, OutsideAScopeATaskStartsAtOnce) {
  const auto data = zeroed(1);
  kernel("add")[{1, 4}](data[0], 1);
  EXPECT_EQ(ran().launches, 1);
}

TEST_P(RuntimeTest, DisjointSlicesAndSharedInputsAreIndependent) {
  restart(always_batch);
  const auto all = runtime().zeros<int>(12);
  const auto input = runtime().array({1, 2, 3, 4});
  const Kernel by_const = kernel("add_from");
  const Kernel by_pointer = kernel("add_from_mutable");
  const Kernel by_number = runtime().kernel(suite_source(), {.name = "add_from_mutable", .reads = {1}});
  const auto batches_of = [&](const auto& launch) {
    runtime().wait();
    ran();
    {
      const Concurrent scope;
      for (std::size_t first = 0; first < 12; first += 4) launch(all.slice(first, first + 4));
    }
    return ran().batches;
  };
  EXPECT_EQ(batches_of([&](const auto& part) { by_const[{1, 4}](part, input); }), 1);
  EXPECT_EQ(batches_of([&](const auto& part) { by_pointer[{1, 4}](part, input); }),
            GetParam() == "cpu" ? 0 : 1);
  EXPECT_EQ(batches_of([&](const auto& part) { by_pointer[{1, 4}](part, read(input)); }), 1);
  EXPECT_EQ(batches_of([&](const auto& part) { by_number[{1, 4}](part, input); }), 1);
  EXPECT_THAT(all.slice(8, 12).to_vector(), ElementsAre(4, 8, 12, 16));
}

TEST_P(RuntimeTest, APointerTableIsOrderedAgainstEverythingUnlessItDeclares) {
  restart(always_batch);
  const auto data = zeroed(2);
  const std::vector tables{runtime().array({data[0].data()}), runtime().array({data[1].data()})};
  const Kernel add_through = kernel("add_through");
  for (const bool declares : {false, true}) {
    runtime().wait();
    ran();
    {
      const Concurrent scope;
      for (std::size_t which = 0; which < 2; ++which) {
        add_through[{.grid = 1, .block = 4, .writes = declares ? Regions{data[which]} : Regions{}}](
            tables[which], 5);
      }
    }
    EXPECT_EQ(ran().batches, declares ? 1 : 0);
    EXPECT_THAT(data[1].to_vector(), Each(declares ? 10 : 5));
  }
}

TEST_P(RuntimeTest, TheWindowStartsWhenItIsNeededOrFull) {
  restart({.batching = detail::Batching::never});
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  const Concurrent scope;
  const auto launches_after = [&](const auto& need) {
    const Task task = add[{1, 4}](data[0], 1);
    EXPECT_EQ(ran().launches, 0);
    need(task);
    return ran().launches;
  };
  EXPECT_EQ(launches_after([](const Task& task) { task.wait(); }), 1);
  EXPECT_EQ(launches_after([](const Task& task) { task.done(); }), 1);
  EXPECT_EQ(launches_after([&](const Task&) { runtime().flush(); }), 1);
  EXPECT_EQ(launches_after([&](const Task&) { data[0].to_vector(); }), 1);
  EXPECT_EQ(launches_after([&](const Task&) { runtime().host_task([] {}, {.reads = {data[0]}}); }), 1);
  runtime().wait();
  EXPECT_EQ(launches_after([&](const Task&) { data[1].to_vector(); }), 0);
  EXPECT_EQ(launches_after([&](const Task&) { const Concurrent inner; }), 0);

  for (std::size_t held = 2; held < detail::costs::window_size - 1; ++held) add[{1, 4}](data[1], 1);
  EXPECT_EQ(ran().launches, 0);
  add[{1, 4}](data[1], 1);
  EXPECT_GT(ran().launches, 0);
  EXPECT_THAT(data[1].to_vector(), Each(static_cast<int>(detail::costs::window_size) - 2));
}

TEST_P(RuntimeTest, AChainNeedsNoWaits) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1);
  ran();
  for (int step = 0; step < 50; ++step) add[{1, 4}](data[0], 1);
  EXPECT_EQ(ran().waits, 0);
  EXPECT_THAT(data[0].to_vector(), Each(50));
}

TEST_P(RuntimeTest, AnotherLibrarysStreamIsOrderedAroundABarePointer) {
  const Kernel mix = kernel("mix");
  const auto data = runtime().empty<unsigned>(64);
  const auto seen = runtime().zeros<unsigned>(64);
  runtime().wait();
  for (const bool in_scope : {false, true}) {
    zero(seen).wait();
    fill_on(nullptr, data.data(), 1, data.bytes());
    {
      std::optional<Concurrent> scope;
      if (in_scope) scope.emplace();
      mix[{1, 64}](seen, 64, static_cast<const unsigned*>(data.data()), 64, 0, 0);
    }
    fill_on(nullptr, data.data(), 2, data.bytes());
    wait_for(nullptr);
    EXPECT_THAT(seen.to_vector(), Each(0x01010101));
  }
}

TEST_P(RuntimeTest, AStreamCallbackTakesItsTurn) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1);
  const Concurrent scope;
  add[{1, 4}](data[0], 7);
  const auto made = runtime().task(
      [&](Stream stream) {
        fill_on(stream, data[0].data(), 0, 2 * sizeof(int));
        auto result = runtime().empty<int>(4);
        fill_on(stream, result.data(), 1, result.bytes());
        return result;
      },
      {.writes = {data[0]}});
  kernel("add_from")[{1, 4}](data[0], made.result());
  EXPECT_THAT(data[0].to_vector(), ElementsAre(0x01010101, 0x01010101, 0x01010108, 0x01010108));
}

TEST_P(RealDeviceTest, AWaitIsForItsOwnDataAlone) {
  const Kernel add = kernel("add");
  const auto data = zeroed(3);
  add[{1, 4}](data[1], 1);
  const Gate gate(runtime(), data[0]);
  // More than the driver would take without blocking.
  for (int step = 0; step < 3000; ++step) add[{1, 4}](data[0], 1);

  add[{1, 4}](data[1], 1);
  copy(data[2], data[1]);
  EXPECT_THAT(data[2].to_vector(), Each(2));
  EXPECT_THAT(runtime().array(std::vector(3'000'000, 5)).to_vector().back(), 5);
  EXPECT_FALSE(gate.task.done());
  gate.open();
  EXPECT_THAT(data[0].to_vector(), ElementsAre(3001, 3000, 3000, 3000));
}

TEST_P(RealDeviceTest, LongKernelsStopBeingBatchedOnceTimed) {
  const Kernel mix = kernel("mix");
  const auto data = runtime().zeros<unsigned>(2);
  for (const int expected_batches : {3, 0}) {
    runtime().wait();
    ran();
    {
      const Concurrent scope;
      for (std::size_t task = 0; task < 6; ++task)
        mix[{1, 1}](data.slice(task % 2, task % 2 + 1), 1, nullptr, 0, 0, 300'000);
    }
    EXPECT_EQ(ran().batches, expected_batches);
  }
}

}  // namespace
}  // namespace abreast::testing
