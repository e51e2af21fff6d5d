#include <future>
#include <latch>
#include <thread>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

TEST_P(RuntimeTest, AHostTaskRunsBetweenKernelsWithNobodyWaiting) {
  const Kernel add = kernel("add");
  const auto data = runtime().pinned<int>(4);
  zero(data);
  add[{1, 4}](data, 2);
  runtime().host_task([=] { data.host()[0] *= 10; }, {.writes = {data}});
  add[{1, 4}](data, 1);
  std::promise<int> seen;
  runtime().host_task([&] { seen.set_value(data.host()[0]); }, {.reads = {data}});
  EXPECT_EQ(seen.get_future().get(), 21);
  runtime().wait();
}

TEST_P(RuntimeTest, AHostTaskReadsAndWritesTheDeviceArraysThatItDeclares) {
  const auto data = zeroed(2);
  kernel("add")[{1, 4}](data[0], 4);
  const auto body = [&, only_moved = std::make_unique<int>(1)] {
    copy(data[1], data[0].to_vector());
    return *only_moved;
  };
  const auto result = runtime().host_task([&] { return body(); }, {.reads = {data[0]}, .writes = {data[1]}});
  EXPECT_THAT(data[1].to_vector(), Each(4));
  EXPECT_EQ(result.result(), 1);
  EXPECT_EQ(
      *runtime().host_task([kept = std::make_unique<int>(7)]() mutable { return std::move(kept); }).result(),
      7);
}

TEST_P(RuntimeTest, CopiesAndFillsInsideAHostTaskHappenInOrder) {
  const auto data = zeroed(3);
  const auto staging = runtime().pinned<int>(4);
  const auto body = [&] {
    copy(data[0], std::vector{1, 2, 3, 4});
    copy(data[1], data[0]);
    copy(staging, data[1]);
    zero(data[0].slice(0, 2));
    return staging.host()[3];
  };
  const auto last = runtime().host_task(body, {.writes = {data[0], data[1], staging}});
  kernel("add_from")[{1, 4}](data[2], data[1]);
  EXPECT_EQ(last.result(), 4);
  EXPECT_THAT(data[0].to_vector(), ElementsAre(0, 0, 3, 4));
  EXPECT_THAT(data[2].to_vector(), ElementsAre(1, 2, 3, 4));
}

TEST_P(RuntimeTest, AHostTaskCannotPassWhatItHasSubmitted) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1).front();
  const auto body = [&] {
    add[{1, 4}](data, 1);
    copy(data.slice(0, 2), std::vector{7, 7});
    return message_of<StateError>([&] { data.to_vector(); });
  };
  EXPECT_THAT(runtime().host_task(body, {.writes = {data}}).result(),
              HasSubstr("until the task submits work"));
  EXPECT_THAT(data.to_vector(), ElementsAre(7, 7, 1, 1));
}

TEST_P(RuntimeTest, AStreamCallbackCannotSubmit) {
  const auto attempt = [&](Stream) { return message_of<StateError>([&] { runtime().zeros<int>(4); }); };
  EXPECT_THAT(runtime().task(attempt).result(), HasSubstr("Submit it before or after"));
}

TEST_P(RuntimeTest, InAPlanTheArrayThatACallbackReturnsCountsAsWritten) {
  const auto data = zeroed(2);
  int byte = 0;
  const Plan plan = record([&] {
    runtime().task([&](Stream stream) {
      fill_on(stream, data[0].data(), ++byte, data[0].bytes());
      return data[0];
    });
    copy(data[1], data[0]);
  });
  for (int run = 1; run <= 5; ++run) {
    plan.run();
    EXPECT_THAT(data[1].to_vector(), Each(0x01010101 * run));
  }
}

TEST_P(RuntimeTest, AnyOtherWaitInsideATaskThrows) {
  const auto data = zeroed(1).front();
  const Task earlier = kernel("add")[{1, 4}](data, 1);
  const std::vector<std::function<void()>> waits{[&] { data.to_vector(); }, [&] { data.wait(); },
                                                 [&] { earlier.wait(); }, [&] { runtime().wait(); },
                                                 [&] { runtime().task([](Stream) {}); }};
  for (const auto& wait : waits) {
    const auto attempt = [&] { return message_of<StateError>(wait); };
    EXPECT_THAT(runtime().host_task(attempt, {.name = "nosy"}).result(),
                HasSubstr("inside the task \"nosy\""));
    EXPECT_THAT(runtime().task([&](Stream) { return attempt(); }).result(), HasSubstr("could deadlock"));
  }
}

TEST_P(RuntimeTest, IndependentHostTasksRunSideBySide) {
  std::latch all_here(4);
  for (int task = 0; task < 4; ++task) runtime().host_task([&] { all_here.arrive_and_wait(); });
  runtime().wait();
  EXPECT_TRUE(all_here.try_wait());
}

TEST_P(RuntimeTest, ABlockedHostTaskHoldsOnlyItsDependents) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  std::latch go(1);
  runtime().host_task([&] { go.wait(); }, {.writes = {data[0]}});
  const Task behind = add[{1, 4}](data[0], 1);
  add[{1, 4}](data[1], 2);
  EXPECT_THAT(data[1].to_vector(), Each(2));
  EXPECT_FALSE(behind.done());
  go.count_down();
  EXPECT_THAT(data[0].to_vector(), Each(1));
}

TEST_P(RuntimeTest, AQueueKeepsItsOrderOnOneThread) {
  const auto data = zeroed(1).front();
  for (const RunOn where : {RunOn::own_thread, RunOn::caller}) {
    const Queue queue = runtime().queue(where);
    std::vector<int> order;
    std::vector<std::thread::id> threads;
    for (int number = 0; number < 4; ++number) {
      const auto note = [&, number] {
        order.push_back(number);
        threads.push_back(std::this_thread::get_id());
      };
      kernel("add")[{1, 4}](data, 1);
      runtime().host_task(note, {.writes = number % 2 == 0 ? Regions{data} : Regions{}, .queue = queue});
    }
    runtime().wait();
    EXPECT_THAT(order, ElementsAre(0, 1, 2, 3));
    EXPECT_THAT(threads, Each(threads.front()));
    EXPECT_EQ(threads.front() == std::this_thread::get_id(), where == RunOn::caller);
  }
}

TEST_P(RuntimeTest, ACallersQueueOutlivesItsThread) {
  std::optional<Future<int>> answer;
  std::thread([&] {
    answer = runtime().host_task([] { return 42; }, {.queue = runtime().queue(RunOn::caller)});
  }).join();
  EXPECT_EQ(answer->result(), 42);
}

TEST_P(RuntimeTest, WaitingForAThreadCoversWhatItsHostTasksSubmit) {
  const Kernel add = kernel("add");
  const auto data = runtime().pinned<int>(4);
  zero(data);
  runtime().host_task([&] { add[{1, 4}](data, 6); }, {.writes = {data}});
  runtime().wait();
  EXPECT_EQ(data.data()[3], 6);
}

TEST_P(RuntimeTest, ASkippedHostTaskIsToldWhy) {
  const auto data = zeroed(1).front();
  std::vector<std::string> told;
  const auto tell = [&](const std::string& cause) { told.push_back(cause); };
  const Plan plan = record([&] {
    runtime().host_task([&] { told.emplace_back("ran"); }, {.writes = {data}, .if_skipped = tell});
  });
  runtime().host_task([] { throw std::runtime_error("planted"); }, {.writes = {data}, .name = "first"});
  EXPECT_THROW(plan.run().wait(), TaskError);
  plan.run().wait();
  EXPECT_THAT(told, ElementsAre("first failed: planted", "ran"));
}

}  // namespace
}  // namespace abreast::testing
