#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

void throw_disk_full() { throw std::length_error("the disk is full"); }

TEST_P(RuntimeTest, AFailedTaskSkipsItsDependentsAndIsRaisedOnce) {
  const Kernel add = kernel("add");
  for (const bool fails_before_they_come : {false, true}) {
    const auto data = zeroed(3);
    std::latch go(fails_before_they_come ? 0 : 1);
    const auto fail = [&] {
      go.wait();
      throw_disk_full();
    };
    const Task failing = runtime().host_task(fail, {.writes = {data[0]}, .name = "checkpoint"});
    while (fails_before_they_come && !failing.done()) {
    }
    {
      const Concurrent scope;
      for (const auto& array : data) add[{1, 4}](array, 1);
      kernel("add_from")[{1, 4}](data[1], data[0]);
      add[{1, 4}](data[1], 10);
    }
    if (!fails_before_they_come) go.count_down();

    EXPECT_THAT(data[2].to_vector(), Each(1));
    EXPECT_EQ(message_of<TaskError>([&] { data[1].to_vector(); }), "checkpoint failed: the disk is full");
    runtime().wait();
    EXPECT_THAT(data[0].to_vector(), Each(0));
    add[{1, 4}](data[1], 100);
    EXPECT_THAT(data[1].to_vector(), Each(101));
    failing.wait();
    EXPECT_THROW(failing.result(), TaskError);
  }
}

TEST_P(RuntimeTest, AnErrorKeepsItsCauseAndEachWaitRaisesOne) {
  const Queue in_turn = runtime().queue();
  runtime().host_task(throw_disk_full, {.queue = in_turn});
  runtime().host_task([] { throw 7; }, {.queue = in_turn});
  try {
    runtime().wait();
    ADD_FAILURE() << "Nothing was raised.";
  } catch (const TaskError& error) {
    EXPECT_THROW(std::rethrow_exception(error.cause()), std::length_error);
  }
  EXPECT_THAT(message_of<TaskError>([&] { runtime().wait(); }), HasSubstr("not a std::exception"));
  runtime().wait();
}

TEST_P(RuntimeTest, ATaskBehindTwoFailuresPassesBothOn) {
  const auto data = zeroed(2);
  runtime().host_task(throw_disk_full, {.writes = {data[0]}, .name = "first"});
  runtime().host_task(throw_disk_full, {.writes = {data[1]}, .name = "second"});
  kernel("add_from")[{1, 4}](data[1], data[0]);
  EXPECT_THAT(message_of<TaskError>([&] { data[0].to_vector(); }), HasSubstr("first failed"));
  EXPECT_THAT(message_of<TaskError>([&] { data[1].to_vector(); }), HasSubstr("second failed"));
}

TEST_P(RuntimeTest, AWaitForSeveralFinishesAllBeforeItThrows) {
  std::atomic<bool> finished = false;
  const Task failing = runtime().host_task(throw_disk_full);
  const Task slow = runtime().host_task([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    finished = true;
  });
  EXPECT_THROW(wait(failing, slow), TaskError);
  EXPECT_TRUE(finished);
}

TEST_P(RuntimeTest, APendingErrorSkipsOnlyThePartOfAPlanThatNeedsIt) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  const Plan plan = record([&] {
    for (const auto& array : data) add[{1, 4}](array, 1);
  });
  for (int run = 0; run < 2; ++run) plan.run().wait();
  const Task failing = runtime().host_task(throw_disk_full, {.writes = {data[0]}});
  while (!failing.done()) {
  }
  plan.run();
  EXPECT_THAT(data[1].to_vector(), Each(3));
  EXPECT_THROW(runtime().wait(), TaskError);
}

TEST_P(RuntimeTest, AnUnraisedErrorMayOwnAnArray) {
  runtime().host_task([kept = runtime().empty<int>(4)] { throw Array<int>(kept); });
  ::testing::internal::CaptureStderr();
  restart();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("no wait raised this error"));
}

TEST_P(RuntimeTest, AFailureDoesNotStopItsQueue) {
  const Queue queue = runtime().queue();
  runtime().host_task(throw_disk_full, {.queue = queue});
  EXPECT_EQ(runtime().host_task([] { return 1; }, {.queue = queue}).result(), 1);
  EXPECT_THROW(runtime().wait(), TaskError);
}

TEST_P(RuntimeTest, AFailedStreamCallbackIsRaisedLaterAndASkippedOneIsNotCalled) {
  const auto data = zeroed(1).front();
  runtime().task([](Stream) { throw_disk_full(); }, {.writes = {data}, .name = "gemm"});
  const auto skipped = runtime().task([](Stream) { return 1; }, {.reads = {data}});
  EXPECT_THAT(message_of<TaskError>([&] { data.wait(); }), HasSubstr("gemm failed"));
  EXPECT_THROW(skipped.result(), TaskError);
}

TEST_P(RuntimeTest, AFreedArrayLeavesNoErrorAtItsAddress) {
  runtime().host_task(throw_disk_full, {.writes = {runtime().empty<int>(4)}});
  for (int attempt = 0; attempt < 50; ++attempt) EXPECT_THAT(runtime().zeros<int>(4).to_vector(), Each(0));
  EXPECT_THROW(runtime().wait(), TaskError);
}

TEST_P(RuntimeTest, AFaultNamesTheTasksInFlightAndEveryLaterCallRepeatsIt) {
  if (GetParam() == "cuda")
    GTEST_SKIP() << "It would kill this process's context; process_test does it in a child.";
  const Kernel trap = kernel("trap");
  const auto data = zeroed(1).front();
  bool ran_after = false;
  const std::string message = message_of<DeviceFault>([&] {
    trap[{.writes = {data}, .name = "culprit"}]();
    runtime().host_task([&] { ran_after = true; }, {.reads = {data}});
    runtime().wait();
  });
  EXPECT_THAT(message, AllOf(HasSubstr("Tasks in flight: culprit."), HasSubstr("ABREAST_SERIAL=1")));
  EXPECT_EQ(message_of<DeviceFault>([&] { data.to_vector(); }), message);
  EXPECT_EQ(message_of<DeviceFault>([&] { runtime().empty<int>(1); }), message);
  EXPECT_EQ(message_of<DeviceFault>([&] { kernel("add"); }), message);
  EXPECT_EQ(message_of<DeviceFault>([&] { runtime().wait(); }), message);
  EXPECT_FALSE(ran_after);
}

TEST_P(RuntimeTest, SerialRunsEachTaskAloneAndFindsAWrongDeclaration) {
  restart({.serial = true});
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  const Plan plan = record([&] {
    for (const auto& array : data) add[{1, 4}](array, 1);
  });
  const Concurrent scope;
  EXPECT_TRUE((add[{1, 4}](data[0], 1).done()));
  plan.run();
  const Counters counted = ran();
  EXPECT_EQ(counted.launches, 3);
  EXPECT_EQ(counted.batches + counted.replays, 0);
  EXPECT_THAT(data[0].to_vector(), Each(2));
  EXPECT_EQ(
      message_of<ArgumentError>([&] { kernel("add_to_either")[{1, 4}](read(data[0]), data[1], true); }),
      "add_to_either: argument 1 is declared as only read, but the task changed it. Declare it as written.");
}

}  // namespace
}  // namespace abreast::testing
