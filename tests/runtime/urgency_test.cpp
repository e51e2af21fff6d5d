#include <future>
#include <list>
#include <thread>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

TEST_P(RuntimeTest, AnUrgentTaskLeavesTheWindowWithWhatItNeedsAndNothingElse) {
  const Kernel add = kernel("add");
  const auto data = zeroed(3);
  ran();
  const Concurrent scope;
  add[{1, 4}](data[0], 1);
  add[{1, 4}](data[1], 2);
  add[{1, 4}](data[1], 3);
  {
    const Urgent urgent;
    kernel("add_from")[{1, 4}](data[2], data[1]);
    EXPECT_EQ(ran().launches, 3);
    runtime().task([](Stream) {}, {.reads = {data[2]}});
    EXPECT_THAT(data[2].to_vector(), Each(5));
  }
  EXPECT_EQ(ran().launches, 0);
  EXPECT_THAT(data[0].to_vector(), Each(1));
}

TEST_P(RealDeviceTest, UrgentWorkPassesLanesThatAreAllBlocked) {
  const Kernel add = kernel("add");
  const auto data = zeroed(41);
  const auto small = [&] { return add[{1, 4}](data[40], 1); };
  const Plan ordinary = record(small);
  const Plan urgent_plan = record([&] {
    const Urgent urgent;
    small();
  });
  urgent_plan.run().wait();

  std::list<Gate> gates;
  for (std::size_t chain = 0; chain < 40; ++chain) gates.emplace_back(runtime(), data[chain]);
  for (std::size_t chain = 0; chain < 40; ++chain) add[{1, 4}](data[chain], 1);
  urgent_plan.run().wait();
  const Urgent urgent;
  small().wait();
  ordinary.run().wait();
  runtime()
      .task([&](Stream stream) { fill_on(stream, data[40].data(), 0, sizeof(int)); }, {.writes = {data[40]}})
      .wait();
  EXPECT_THAT(data[40].to_vector(), ElementsAre(0, 4, 4, 4));
  EXPECT_FALSE(gates.front().task.done());
}

TEST_P(RealDeviceTest, UrgencyIsLentToATaskThatWaitsForRoomOnALane) {
  restart({.batching = detail::Batching::never});
  const Kernel add = kernel("add");
  const Kernel add_from = kernel("add_from");
  const auto data = zeroed(42);
  runtime().wait();
  std::list<Gate> gates;
  for (std::size_t chain = 0; chain < 40; ++chain) gates.emplace_back(runtime(), data[chain]);
  for (std::size_t step = 0; step < std::size_t{40} * 140; ++step) add[{1, 4}](data[step % 40], 1);
  add[{1, 4}](data[40], 3);
  ran();
  const Urgent urgent;
  add_from[{1, 4}](data[41], data[40]);
  EXPECT_EQ(ran().launches, 2);
  gates.clear();
  EXPECT_THAT(data[41].to_vector(), Each(3));
}

TEST_P(RuntimeTest, UrgentHostTasksAndThoseTheyNeedPassABusyPool) {
  const auto data = zeroed(1);
  runtime().wait();
  std::promise<void> opened;
  const std::shared_future<void> gate = opened.get_future();
  const unsigned more_than_the_pool = 20 + std::thread::hardware_concurrency();
  for (unsigned task = 0; task < more_than_the_pool; ++task) runtime().host_task([gate] { gate.wait(); });
  runtime().host_task([&] { copy(data[0], std::vector(4, 7)); }, {.writes = {data[0]}});
  {
    const Urgent urgent;
    EXPECT_EQ(runtime().host_task([&] { return data[0].to_vector()[0]; }, {.reads = {data[0]}}).result(), 7);
  }
  opened.set_value();
  runtime().wait();
}

// The queue's thread watches the lanes while it stands by, and must hand that back when its task starts.
TEST_P(RuntimeTest, HostTasksGoOnWhileAnUrgentQueueIsIdleOrBusy) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  const Queue queue = runtime().queue();
  for (int round = 1; round <= 20; ++round) {
    std::promise<void> other_ran;
    std::future_status waited{};
    {
      const Urgent urgent;
      add[{1, 4}](data[0], 1);
      runtime().host_task([&] { waited = other_ran.get_future().wait_for(std::chrono::seconds(20)); },
                          {.reads = {data[0]}, .queue = queue});
    }
    add[{1, 4}](data[1], 1);
    runtime().host_task([&] { other_ran.set_value(); }, {.reads = {data[1]}});
    runtime().wait();
    ASSERT_EQ(waited, std::future_status::ready);
    add[{1, 4}](data[1], 1);
    runtime().host_task([] {}, {.reads = {data[1]}}).wait();
  }
  EXPECT_THAT(data[1].to_vector(), Each(40));
}

TEST_P(RuntimeTest, APlansUrgentCallbackPassesAnOrdinaryOneThatMustWait) {
  const auto data = zeroed(2);
  std::promise<void> called;
  const Plan plan = record([&] {
    runtime().host_task([&] { called.get_future().wait(); }, {.writes = {data[0]}});
    runtime().task([](Stream) {}, {.writes = {data[0]}});
    const Urgent urgent;
    runtime().task([&](Stream) { called.set_value(); }, {.writes = {data[1]}});
  });
  const Task run = plan.run();
  run.wait();
  EXPECT_TRUE(run.done());
}

TEST_P(RuntimeTest, APlansUrgentTasksDoNotWaitForWhatEachOtherNeeds) {
  const auto data = zeroed(2);
  const Plan plan = record([&] {
    for (const auto& array : data) kernel("add")[{1, 4}](array, 1);
    const Urgent urgent;
    for (const auto& array : data) kernel("add")[{1, 4}](array, 1);
  });
  plan.run();
  EXPECT_EQ(ran().replays, 4);
  for (const auto& array : data) EXPECT_THAT(array.to_vector(), Each(2));
}

TEST_P(RuntimeTest, APlansUrgentPartIsAGraphOfItsOwn) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  const Plan plan = record([&] {
    add[{1, 4}](data[0], 1);
    add[{.grid = 1, .block = 4, .name = "before"}](data[1], 1);
    const Urgent urgent;
    add[{.grid = 1, .block = 4, .name = "pack"}](data[1], 1);
  });
  EXPECT_THAT(text_of(plan),
              AllOf(HasSubstr("before[1, 4]; needed by urgent work"), HasSubstr("pack[1, 4]; urgent")));
  plan.run();
  EXPECT_EQ(ran().replays, 3);
  EXPECT_THAT(data[1].to_vector(), Each(2));
}

TEST_P(RuntimeTest, AReservationSaysWhatItGotAndRefusesNoneAllOrASecond) {
  const std::uint32_t sms = runtime().device_info().sms;
  for (const std::int64_t asked : {std::int64_t{0}, std::int64_t{-1}, std::int64_t{sms}}) {
    if (asked > 0 && GetParam() == "cpu") continue;
    EXPECT_THAT(message_of<ArgumentError>([&] { static_cast<void>(runtime().reserve(asked)); }),
                HasSubstr("Ask for 1 to"));
  }
  if (GetParam() != "cpu") {
    EXPECT_THAT(message_of<ArgumentError>([&] { static_cast<void>(runtime().reserve(sms - 1)); }),
                HasSubstr("leaves none"));
  }
  ::testing::internal::CaptureStderr();
  for (int round = 0; round < 2; ++round) {
    const Reservation reservation = runtime().reserve(GetParam() == "cpu" ? 512 : 1);
    EXPECT_EQ(reservation.sms(), GetParam() == "cpu" ? 0 : 2);
    EXPECT_EQ(reservation.sms() + reservation.other_sms(), sms);
    EXPECT_THAT(message_of<StateError>([&] { static_cast<void>(runtime().reserve(2)); }),
                HasSubstr("has a reservation already"));
  }
  const std::string note =
      "abreast: No SMs are reserved, and urgent work has only its priority: the CPU device has no SMs to "
      "split.\n";
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), GetParam() == "cpu" ? note : "");
}

TEST_P(RuntimeTest, AnUrgentTaskThatMustWaitForAnotherLibraryWarnsOnce) {
  const auto data = zeroed(1).front();
  const Urgent urgent;
  ::testing::internal::CaptureStderr();
  {
    const Concurrent scope;
    kernel("add")[{1, 4}](data.data(), 1);
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  for (const bool first : {true, false}) {
    ::testing::internal::CaptureStderr();
    kernel("add")[{1, 4}](data.data(), 1);
    EXPECT_EQ(
        ::testing::internal::GetCapturedStderr().find("outside a concurrent scope") != std::string::npos,
        first);
  }
}

TEST_P(RuntimeTest, TuningRunsNoTaskAnExtraTimeAndSettlesWithinTwelveRuns) {
  const Kernel add = kernel("add");
  const auto data = zeroed(8);
  int calls = 0;
  const auto submit = [&] {
    for (const auto& array : data) add[{1, 4}](array, 1);
    runtime().task([&](Stream) { ++calls; }, {.reads = Regions(data.begin(), data.end())});
  };
  const Plan plan = record(submit, {.tune = true});
  for (int run = 0; run < 12; ++run) plan.run();
  runtime().wait();
  EXPECT_THAT(text_of(plan),
              AllOf(HasSubstr("Tuning tried:"), HasSubstr("the usual schedule"), HasSubstr("It chose")));
  EXPECT_EQ(calls, 12);
  for (const auto& array : data) EXPECT_THAT(array.to_vector(), Each(12));
}

TEST_P(RuntimeTest, ARunThatFailsDoesNotCountTowardsTuning) {
  const Kernel add = kernel("add");
  const auto data = zeroed(8);
  bool fails = false;
  const auto submit = [&] {
    const auto may_fail = [&] {
      if (fails) throw std::runtime_error("no input");
    };
    runtime().host_task(may_fail, {.writes = Regions(data.begin(), data.end())});
    for (const auto& array : data) add[{1, 4}](array, 1);
  };
  const Plan plan = record(submit, {.tune = true});
  for (int run = 0; run < 16; ++run) {
    fails = run == 0 || (run >= 2 && run < 5);
    const std::string error = message_of<TaskError>([&] { plan.run().wait(); });
    EXPECT_EQ(error.find("no input") != std::string::npos, fails);
    if (run == 0) {
      EXPECT_THAT(text_of(plan), HasSubstr("Its first run will time the kernels"));
    }
  }
  EXPECT_THAT(text_of(plan), AllOf(HasSubstr("Tuning tried:"), HasSubstr("It chose"), Not(HasSubstr("inf"))));
  for (const auto& array : data) EXPECT_THAT(array.to_vector(), Each(12));
}

TEST_P(RuntimeTest, APlanWhoseFirstRunIsRefusedStillTunes) {
  const Kernel add = kernel("add");
  const auto data = zeroed(8);
  auto amount = param(std::int64_t{1});
  const auto submit = [&] {
    for (const auto& array : data) add[{1, 4}](array, amount);
  };
  const Plan plan = record(submit, {.tune = true});
  amount.set(std::int64_t{1} << 31);
  EXPECT_THAT(message_of<ArgumentError>([&] { plan.run(); }), HasSubstr("does not fit"));
  amount.set(1);
  for (int run = 0; run < 12; ++run) plan.run();
  runtime().wait();
  EXPECT_THAT(text_of(plan), HasSubstr("It chose"));
}

}  // namespace
}  // namespace abreast::testing
