#include "gate/gate.hpp"

#include <gmock/gmock.h>

#include <optional>
#include <random>

#include "gate/logging_driver.hpp"
#include "gate/through_a_gate.hpp"

namespace abreast::detail::gate {
namespace {

using testing::handle_numbered;
namespace logging_driver = testing::logging_driver;

const Driver& driver = logging_driver::table();
testing::LocalAssembler assembler;

// Makes a program's calls, straight to the driver or through a gate.
class Caller {
 public:
  explicit Caller(bool has_gate, Surroundings surroundings = {assembler}) {
    logging_driver::take_log();
    if (has_gate) gate.emplace(driver, tally, surroundings);
  }

  CUresult submit(const Call& call) { return testing::submit(gate, driver, call); }

  CUresult launch(unsigned argument, CUstream stream = nullptr) {
    std::array<void*, 1> parameters{&argument};
    return submit(
        {LaunchCall{handle_numbered<CUfunction>(2), {1, 1, 1}, {1, 1, 1}, 0, parameters.data()}, stream});
  }

  CUresult prepare_for(std::string_view name) {
    return gate ? gate->prepare_for(name, calls::function_named(name), nullptr) : CUDA_SUCCESS;
  }

  void launch_until_one_is_held() {
    for (const std::uint64_t before = tally.held_launches; std::uint64_t{tally.held_launches} == before;)
      launch(0);
  }

  std::uint64_t passed(Reason reason) const {
    return tally.passed_launches[static_cast<std::size_t>(reason)];
  }

  Tally tally;
  std::optional<Gate> gate;
};

class InContext {
 public:
  explicit InContext(std::uintptr_t number) { driver.cuCtxPushCurrent(handle_numbered<CUcontext>(number)); }
  ~InContext() {
    CUcontext popped = nullptr;
    driver.cuCtxPopCurrent(&popped);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
};

// About one call in ten is wrong in some way.
CUresult make_random_call(Caller& caller, std::mt19937& random) {
  const auto below = [&](unsigned end) { return static_cast<unsigned>(random() % end); };
  const auto seldom = [&] { return below(60) == 0; };
  const std::uintptr_t context = 1 + below(2);
  const InContext current(context);
  auto* stream = handle_numbered<CUstream>(below(3) == 0 ? 0 : 100 * (seldom() ? 3 : context) + below(3));
  auto* event = handle_numbered<CUevent>(10 * context + below(2));
  const auto address = [&] {
    return CUdeviceptr{0x10000} + 4ULL * below(seldom() ? 0x8000 : 0x3000) + (seldom() ? 1 : 0);
  };
  switch (below(seldom() ? 14 : 10)) {
    case 0:
      return caller.submit({CopyCall{address(), address(), 1 + below(seldom() ? 0x20000 : 64)}, stream});
    case 1:
      return caller.submit({FillCall{address(), 1 + below(64), below(9), 4}, stream});
    case 2:
      return caller.submit({RecordCall{event}, stream});
    case 3:
      return caller.submit({WaitCall{event}, stream});
    case 4:
      return caller.submit({BlockShapeCall{
          [](CUfunction, int x, int, int) { return testing::logging_driver::set_block_shape(x); },
          nullptr,
          {32 << below(7), 1, 1}}});
    case 10:
      caller.prepare_for("cuMemFree");
      return driver.cuMemFree(0);
    case 11:
      caller.prepare_for("cuMemAlloc");
      return driver.cuMemAlloc(nullptr, 0);
    case 12:
      caller.prepare_for("cuFuncSetAttribute");
      return driver.cuFuncSetAttribute(nullptr, {}, static_cast<int>(below(2)));
    case 13:
      caller.prepare_for("cuStreamSynchronize");
      return driver.cuStreamSynchronize(stream);
    default:
      break;
  }
  std::array<unsigned, 2> values{below(1000), below(1000)};
  std::array<void*, 2> parameters{values.data(), &values[1]};
  std::size_t size = sizeof values;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, values.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &size, CU_LAUNCH_PARAM_END};
  LaunchCall launch{handle_numbered<CUfunction>(1 + below(3)),
                    {seldom() ? 0 : 1 + below(9), seldom() ? 70000U : 1, 1},
                    {seldom() ? 2048U : 32, 1, 1},
                    below(8) == 0 ? 1U : 0};
  (below(4) == 0 ? launch.extra = extra.data() : launch.parameters = parameters.data());
  return caller.submit({launch, stream});
}

TEST(Gate, RandomProgramsGetTheSameResultsAndGiveTheDriverTheSameCalls) {
  std::uint64_t held = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const auto run = [&](bool has_gate) {
      std::vector<CUresult> results;
      Caller caller(has_gate);
      for (const std::uintptr_t event : {10U, 11U, 20U, 21U}) {
        const InContext current(event / 10);
        if (has_gate)
          caller.gate->note_event(handle_numbered<CUevent>(event), event == 21 ? CU_EVENT_INTERPROCESS : 0);
      }
      for (std::mt19937 random(seed); results.size() < 1500;)
        results.push_back(make_random_call(caller, random));
      caller.gate.reset();
      held += caller.tally.held_launches;
      return std::pair(results, logging_driver::take_log());
    };
    ASSERT_TRUE(run(true) == run(false)) << seed;
  }
  EXPECT_GT(held, 2000);
}

TEST(Gate, EachThreadsCallsKeepTheirOrderAndAreMadeBeforeItsNextOne) {
  Caller caller(true);
  const auto launch_many = [&](std::uintptr_t thread) {
    const InContext current(1);
    auto* stream = handle_numbered<CUstream>(100 + thread);
    for (unsigned number = 1; number <= 900; ++number) {
      EXPECT_EQ(caller.launch(number, stream), CUDA_SUCCESS);
      if (number % 300 != 0) continue;
      caller.prepare_for("cuStreamSynchronize");
      driver.cuStreamSynchronize(stream);
    }
  };
  {
    const std::jthread other(launch_many, 2);
    launch_many(1);
  }
  std::array<unsigned, 3> launched{};
  for (const std::string& call : logging_driver::take_log()) {
    unsigned& count = launched.at(static_cast<std::size_t>(call[call.rfind(" in ") - 1] - '0'));
    ASSERT_TRUE(call.starts_with("synchronise")
                    ? count % 300 == 0
                    : call.find("(" + std::to_string(++count) + ")") != std::string::npos)
        << call;
  }
  EXPECT_THAT(launched, ::testing::ElementsAre(0, 900, 900));
  EXPECT_GT(caller.tally.held_launches, 0);
}

TEST(Gate, HeldWorkIsIssuedWithNoFurtherCall) {
  const InContext current(1);
  Caller caller(true);
  caller.launch_until_one_is_held();
  std::uint64_t launches = caller.tally.held_launches;
  for (const std::uint64_t count : caller.tally.passed_launches) launches += count;
  for (int naps = 0; naps < 10'000 && logging_driver::calls_logged() != launches; ++naps)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(logging_driver::calls_logged(), launches);
}

TEST(Gate, AFailureThatCouldNotBeForeseenComesAtTheNextWait) {
  const InContext current(1);
  Caller caller(true);
  logging_driver::fail_launches_of(7);
  do {
    caller.launch_until_one_is_held();
  } while (caller.launch(7) != CUDA_SUCCESS);
  EXPECT_EQ(caller.prepare_for("cuMemFree"), CUDA_SUCCESS);
  EXPECT_EQ(caller.prepare_for("cuCtxSynchronize"), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(caller.launch(7), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(caller.passed(Reason::late_failure), 1);
}

TEST(Gate, StepsAsideWhereTheProgramWaitsAfterEachLaunch) {
  const InContext current(1);
  Caller caller(true);
  for (int launches = 0; launches < 200'000 && caller.passed(Reason::no_gain) == 0; ++launches) {
    caller.launch(0);
    caller.prepare_for("cuCtxSynchronize");
  }
  EXPECT_EQ(caller.passed(Reason::no_gain), 1);
  EXPECT_STREQ(caller.tally.waits[0].call.data(), "cuCtxSynchronize");
}

TEST(Gate, StepsAsideOnABusyHost) {
  const InContext current(1);
  Caller caller(
      true,
      {.assembler = assembler, .share_of_a_core = [](Clock::duration) { return 0.5; }, .slowness = 100});
  for (int naps = 0; naps < 10'000 && caller.passed(Reason::busy_host) == 0; ++naps) {
    caller.launch(0);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(caller.passed(Reason::busy_host), 1);
}

TEST(Gate, StepsAsideWhereThreadsHaveContextsOfTheirOwn) {
  const InContext current(1);
  Caller caller(true);
  caller.launch_until_one_is_held();
  std::thread([&] { InContext(2), caller.launch(0); }).join();
  caller.launch(0);
  EXPECT_EQ(caller.passed(Reason::threads_and_contexts), 2);
}

TEST(Gate, HoldsNothingForAWhileBehindAHostFunction) {
  const InContext current(1);
  Caller caller(true);
  caller.launch_until_one_is_held();
  caller.prepare_for("cuLaunchHostFunc");
  caller.launch_until_one_is_held();
  EXPECT_EQ(caller.passed(Reason::behind_a_host_function), costs::calls_behind_a_host_function);
}

TEST(Gate, HoldsNothingInACaptureOrBesideUnseenCalls) {
  const InContext current(1);
  Caller caller(true);
  caller.launch_until_one_is_held();
  caller.prepare_for("cuStreamBeginCaptureToGraph");
  caller.launch(0);
  caller.prepare_for("cuStreamEndCapture");
  caller.launch_until_one_is_held();
  EXPECT_EQ(caller.passed(Reason::in_a_capture), 1);

  Caller blind(true, {assembler, [] { return false; }});
  while (blind.passed(Reason::unseen_calls) < 100) blind.launch(0);
  EXPECT_EQ(blind.tally.held_launches, 0);
}

}  // namespace
}  // namespace abreast::detail::gate
