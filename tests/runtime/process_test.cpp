// What depends on the environment, or ends with the process. Each case runs in a fresh one.

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

using ::testing::ExitedWithCode;
using Settings = std::vector<std::pair<std::string, std::string>>;

// Exits with 1, and prints the message, if `program` throws.
[[noreturn]] void run_program(const Settings& settings, const std::function<void()>& program) {
  unsetenv("ABREAST_DEVICE");
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
  try {
    program();
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    std::exit(1);
  }
  std::exit(0);
}

void expect_exit(const Settings& settings, const std::function<void()>& program, int status,
                 const ::testing::Matcher<const std::string&>& output) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_program(settings, program), ExitedWithCode(status), output);
}

void add_to_two_arrays() {
  const Kernel add = kernel(suite_source(), "add");
  const std::vector data{zeros<int>(4), zeros<int>(4)};
  wait();
  {
    const Concurrent scope;
    for (const auto& each : data) add[{1, 4}](each, 7);
  }
  std::cerr << device_info().id << " gave " << data[1].to_vector()[3] << " in " << counters().batches
            << " batches\n";
}

TEST(NoGpu, TheDefaultIsTheCpuDeviceAndSaysSoOnce) {
  expect_exit(
      {{"CUDA_VISIBLE_DEVICES", ""}}, add_to_two_arrays, 0,
      ::testing::MatchesRegex("abreast: [^\n]*Running on the CPU device[^\n]*\ncpu gave 7 in 1 batches\n"));
}

TEST(NoGpu, AskingForOneIsAnErrorWithTheFix) {
  expect_exit({{"CUDA_VISIBLE_DEVICES", ""}, {"ABREAST_DEVICE", "cuda"}}, add_to_two_arrays, 1,
              AllOf(HasSubstr("NVIDIA"), HasSubstr("ABREAST_DEVICE=cpu")));
}

TEST(Switches, ABadValueIsRefused) {
  for (const std::string name :
       {"ABREAST_DEVICE", "ABREAST_BATCH", "ABREAST_SERIAL", "ABREAST_PRINT_SCHEDULE"}) {
    expect_exit({{name, "cuda:x"}}, add_to_two_arrays, 1, HasSubstr(name + " is \"cuda:x\""));
  }
}

class Process : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") require_gpu();
  }

  static Settings with(Settings more = {}) {
    more.emplace_back("ABREAST_DEVICE", GetParam());
    return more;
  }
};

INSTANTIATE_TEST_SUITE_P(On, Process, ::testing::Values("cpu", "cuda"), device_name);

TEST_P(Process, SwitchesChangeHowWorkRuns) {
  expect_exit(with({{"ABREAST_BATCH", "never"}}), add_to_two_arrays, 0, HasSubstr("gave 7 in 0 batches"));
  expect_exit(with({{"ABREAST_SERIAL", "1"}}), add_to_two_arrays, 0, HasSubstr("gave 7 in 0 batches"));
  expect_exit(with({{"ABREAST_PRINT_SCHEDULE", "1"}}), add_to_two_arrays, 0,
              AllOf(HasSubstr("2 tasks in 1 step\n  lane 0 step "), HasSubstr("add, a batch of 2")));
}

TEST_P(Process, ExitFinishesWorkInFlightAndPrintsErrorsNeverRaised) {
  const auto leave_early = [] {
    static const Array<int> data = zeros<int>(4);
    static const Concurrent* const never_ended = new Concurrent;
    host_task([] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); }, {.writes = {data}});
    kernel(suite_source(), "add")[{1, 4}](data, never_ended != nullptr ? 5 : 0);
    host_task([] { throw Error("saw " + std::to_string(data.to_vector()[0])); },
              {.reads = {data}, .name = "last"});
  };
  expect_exit(with(), leave_early, 0,
              ::testing::Eq("abreast: no wait raised this error: last failed: saw 5\n"));
}

TEST_P(Process, ACorruptCacheIsRebuilt) {
  const auto folder = std::filesystem::path(::testing::TempDir()) / ("abreast-corrupt-cache-" + GetParam());
  const auto corrupt_then_run = [&] {
    int corrupted = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      if (!entry.is_regular_file()) continue;
      std::fstream(entry.path()).seekp(-40, std::ios::end) << "garbage";
      ++corrupted;
    }
    if (corrupted != 0) add_to_two_arrays();
    std::filesystem::remove_all(folder);
  };
  expect_exit(with({{"ABREAST_CACHE_DIR", folder}}), add_to_two_arrays, 0, HasSubstr("gave 7 in 1 batches"));
  expect_exit(with({{"ABREAST_CACHE_DIR", folder}}), corrupt_then_run, 0, HasSubstr("gave 7 in 1 batches"));
}

TEST_P(Process, AnIllegalAccessNamesTheTasksInFlight) {
  if (GetParam() == "cpu") GTEST_SKIP() << "On the CPU device it is the process that faults.";
  const auto write_to_null = [] {
    const Kernel add = kernel(suite_source(), "add");
    const auto data = zeros<int>(4);
    wait();
    const Concurrent scope;
    add[{.grid = 1, .block = 2, .name = "innocent"}](data, 1);
    add[{.grid = 1, .block = 4, .name = "culprit"}](nullptr, 1);
    const std::string first = message_of<DeviceFault>([] { wait(); });
    std::cerr << first << (first == message_of<DeviceFault>([&] { data.to_vector(); }) ? " Twice." : "");
  };
  expect_exit(with(), write_to_null, 0,
              AllOf(HasSubstr("illegal memory access"), HasSubstr("culprit"), HasSubstr("Twice.")));
  expect_exit(with({{"ABREAST_SERIAL", "1"}}), write_to_null, 1, HasSubstr("Tasks in flight: culprit. "));
}

TEST_P(Process, RuntimesOfDifferentDevicesLiveSideBySide) {
  const auto use_both = [] {
    const Runtime other("cpu");
    const std::vector data{zeros<int>(1), other.zeros<int>(1)};
    {
      const Concurrent scope;
      kernel(suite_source(), "add")[{1, 1}](data[0], 1);
      other.kernel(suite_source(), "add")[{1, 1}](data[1], 2);
    }
    wait();
    std::cerr << data[0].to_vector()[0] << data[1].to_vector()[0]
              << (other == Runtime() ? " on one" : " on two");
  };
  expect_exit(with(), use_both, 0, ::testing::Eq(GetParam() == "cpu" ? "12 on one" : "12 on two"));
}

}  // namespace
}  // namespace abreast::testing
