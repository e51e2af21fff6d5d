// The CUDA device over a fake driver: which calls it makes, and what it does when each of them fails.

#include <numeric>
#include <sstream>
#include <thread>

#include "cuda/cuda_device.hpp"
#include "cuda/transfers.hpp"
#include "front/handles.hpp"
#include "support/fake_gpu.hpp"
#include "support/sanitizers.hpp"
#include "support/test_runtime.hpp"
#include "system/ranks.hpp"

namespace abreast::testing {
namespace {

class FakeDriver : public RuntimeTest {};
INSTANTIATE_TEST_SUITE_P(On, FakeDriver, ::testing::Values("fake"), device_name);

TEST_P(FakeDriver, ALaunchIsOneCallAndOneEvent) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1).front();
  for (int step = 0; step < 5; ++step) add[{1, 4}](data, 1);
  data.wait();
  const auto before = static_cast<std::ptrdiff_t>(fake().calls().size());
  add[{1, 4}](data, 1);
  const auto calls = fake().calls();
  EXPECT_THAT(std::vector(calls.begin() + before, calls.end()),
              ElementsAre("cuCtxGetCurrent", "cuCtxPushCurrent", "cuLaunchKernel", "cuEventRecord"));
}

TEST_P(FakeDriver, ALongChainOfBriefLaunchesSharesEventsAndEachCanStillBeWaitedFor) {
  const Kernel add = kernel("add");
  for (const float milliseconds : {0.002F, 1.0F}) {
    fake().kernel_milliseconds = milliseconds;
    const Dim3 grid = milliseconds < 1 ? 1 : runtime().device_info().sms + 1;
    for (int timed = 0; timed < 5; ++timed) add[{grid, 1}](runtime().empty<int>(grid.x), 1).wait();
    const auto array = runtime().zeros<int>(grid.x);
    const std::size_t before = fake().count("cuEventRecord");
    std::vector<Task> tasks;
    while (tasks.size() < 100) tasks.push_back(add[{grid, 1}](array, 1));
    const std::size_t events = fake().count("cuEventRecord") - before;
    EXPECT_TRUE(milliseconds < 1 ? events < 20 : events >= 100) << events;
    tasks[97].wait();
    EXPECT_GE(*array.data(), 98);
    while (!tasks.back().done()) std::this_thread::yield();
    EXPECT_EQ(*array.data(), 100);
  }
}

TEST_P(FakeDriver, ALargeArrayThatIsDroppedInFlightIsFreedWithNoFurtherCall) {
  const Kernel add = kernel("add");
  const auto variables = std::ranges::count(fake().leaks(), "memory");
  const auto live_blocks = [&] { return std::ranges::count(fake().leaks(), "memory") - variables; };
  fake().set_stopped(true);
  add[{1, 4}](runtime().empty<int>(detail::costs::most_unwatched_bytes / sizeof(int)), 1);
  EXPECT_EQ(live_blocks(), 1);
  fake().set_stopped(false);
  for (int tries = 0; live_blocks() != 0 && tries < 5000; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(live_blocks(), 0);
}

TEST_P(FakeDriver, ATaskThatAQueryFindsFinishedIsWaitedForSoThatItsOutputIsPrinted) {
  const auto data = zeroed(1).front();
  const Task task = kernel("add")[{1, 4}](data, 1);
  const std::size_t waits = fake().count("cuEventSynchronize");
  while (!task.done()) std::this_thread::yield();
  EXPECT_EQ(fake().count("cuEventSynchronize"), waits + 1);
}

TEST_P(FakeDriver, ALaunchThatFailsSkipsOnlyItsDependents) {
  restart({.batching = detail::Batching::always});
  const auto data = zeroed(2);
  const Kernel add = kernel("add");
  {
    const Concurrent scope;
    add[{.grid = 2, .block = 2, .name = "unlucky"}](data[0], 1);
    add[{1, 4}](data[1], 1);
    for (const auto& array : data) add[{1, 4}](array, 10);
    fake().fail_next("cuLaunchKernel", CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  }
  EXPECT_THAT(data[1].to_vector(), Each(11));
  EXPECT_THAT(message_of<TaskError>([&] { data[0].wait(); }),
              HasSubstr("unlucky failed: cuda:0 failed while launching a kernel"));
  EXPECT_THAT(data[0].to_vector(), Each(0));
}

TEST_P(FakeDriver, ALaneTakesOnlySoManyStepsAndTheRestFollowUnasked) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1).front();
  fake().set_stopped(true);
  for (int step = 0; step < 500; ++step) add[{1, 4}](data, 1);
  EXPECT_EQ(ran().launches, detail::costs::most_backlog);
  fake().set_stopped(false);
  while (runtime().counters().launches < 500) std::this_thread::yield();
  EXPECT_THAT(data.to_vector(), Each(500));
}

TEST_P(FakeDriver, AWideWindowThatComesBackBecomesAGraph) {
  fake().kernel_milliseconds = 1;
  const Kernel add = kernel("add");
  const auto data = zeroed(12);
  int total = 0;
  const auto run_window = [&](int amount, std::size_t short_chains) {
    {
      const Concurrent scope;
      for (std::size_t chain = 0; chain < data.size(); ++chain) {
        for (int step = 0; step < (chain < short_chains ? 1 : 5); ++step)
          add[{1, 4}](data[(chain + amount) % data.size()], amount);
      }
    }
    runtime().wait();
    return ran().replays;
  };
  std::uint64_t replays = 0;
  for (int amount = 1; replays < 3 && amount < 10'000; ++amount) {
    replays += run_window(amount, 0);
    total += 5 * amount;
  }
  EXPECT_EQ(replays, 3);
  for (const auto& array : data) EXPECT_THAT(array.to_vector(), Each(total));
  EXPECT_EQ(fake().count("cuGraphCreate"), 1);

  // A graph would make a wait for the short chain last five times as long.
  for (int repeat = 0; repeat < 20; ++repeat) EXPECT_EQ(run_window(0, 1), 0);
  EXPECT_EQ(fake().count("cuGraphCreate"), 1);
}

TEST_P(FakeDriver, AChainThatComesBackBecomesAGraphOnlyIfItsKernelsAreShort) {
  for (const bool short_kernels : {true, false}) {
    fake().kernel_milliseconds = short_kernels ? 0.002F : 1;
    restart();
    const Kernel add = kernel("add");
    const auto data = zeroed(1);
    int total = 0;
    for (int amount = 1; amount < (short_kernels ? 10'000 : 50) && runtime().counters().replays < 3;
         ++amount) {
      const Concurrent scope;
      for (int step = 0; step < 10; ++step) add[{1, 4}](data[0], amount);
      total += 10 * amount;
      runtime().wait();
    }
    EXPECT_EQ(ran().replays, short_kernels ? 3 : 0);
    EXPECT_THAT(data[0].to_vector(), Each(total));
  }
}

TEST_P(FakeDriver, AWindowThatRepeatsExactlyChangesNoNodeAndOneThatDiffersAtItsEndDoes) {
  fake().kernel_milliseconds = 0.002F;
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  std::vector<int> totals(2);
  const auto run_window = [&](int last_amount, std::size_t last_array) {
    {
      const Concurrent scope;
      for (int step = 0; step < 10; ++step) add[{1, 4}](data[0], 1);
      add[{1, 4}](data[last_array], last_amount);
    }
    totals[0] += 10;
    totals[last_array] += last_amount;
    for (std::size_t array = 0; array < 2; ++array) EXPECT_THAT(data[array].to_vector(), Each(totals[array]));
    return ran().replays;
  };
  for (int attempt = 0; run_window(1, 0) == 0; ++attempt) ASSERT_LT(attempt, 10'000);
  EXPECT_EQ(run_window(1, 0), 1);
  EXPECT_EQ(fake().count("cuGraphExecKernelNodeSetParams"), 0);
  EXPECT_EQ(run_window(5, 0) + run_window(5, 0), 2);
  EXPECT_EQ(fake().count("cuGraphExecKernelNodeSetParams"), 1);
  EXPECT_EQ(run_window(5, 1), 0);
  EXPECT_EQ(run_window(1, 0), 1);
}

TEST_P(FakeDriver, TheHostRunsALoopThatTheDriverCannot) {
  const auto count = runtime().zeros<int>(1);
  const auto done = runtime().zeros<int>(1);
  const Plan plan = record([&] { kernel("count_to")[{1, 1}](count, done, 30); });
  fake().fail_next("cuGraphConditionalHandleCreate", CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(plan.repeat(100, done).result(), 30);
  EXPECT_EQ(ran().replays, 30);
}

TEST_P(FakeDriver, AGraphDropsItsBatchesWhenTheirKernelsGrowLong) {
  fake().kernel_milliseconds = 0.002F;
  const Kernel add = kernel("add");
  const auto data = zeroed(64);
  const auto comes_to_a_graph_with = [&](std::uint64_t batches) {
    for (int attempt = 0; attempt < 5000; ++attempt) {
      {
        const Concurrent scope;
        for (int step = 0; step < 10; ++step) {
          for (const auto& array : data) add[{1, 4}](array, 1);
        }
      }
      runtime().wait();
      if (const Counters counted = ran(); counted.replays == 1 && counted.batches == batches) return true;
    }
    return false;
  };
  EXPECT_TRUE(comes_to_a_graph_with(10));
  fake().kernel_milliseconds = 5;
  EXPECT_TRUE(comes_to_a_graph_with(0));
}

TEST_P(FakeDriver, AnAllocationWaitsForADroppedArrayBehindAFullLane) {
  const Kernel add = kernel("add");
  const std::size_t most = runtime().device_info().memory_bytes / 5 * 3 / sizeof(int);
  {
    const auto large = runtime().empty<int>(most);
    fake().set_stopped(true);
    for (int step = 0; step < 300; ++step) add[{1, 4}](large, 0);
  }
  EXPECT_EQ(runtime().empty<int>(most).size(), most);
  fake().set_stopped(false);
}

TEST_P(FakeDriver, AHostTaskFreesTheArraysThatItDrops) {
  const std::size_t most = runtime().device_info().memory_bytes / 5 * 3;
  const auto twice = [&] {
    const std::size_t first = runtime().empty<char>(most).size();
    return first + runtime().empty<char>(most).size();
  };
  EXPECT_EQ(runtime().host_task(twice).result(), 2 * most);
}

// The priority and the SMs of each stream that has had a launch since the last call.
std::multiset<std::pair<int, unsigned>> streams_used(FakeGpu& gpu) {
  const std::lock_guard lock(gpu.mutex);
  std::multiset<std::pair<int, unsigned>> used;
  for (FakeGpu::Queue* queue : gpu.queues) {
    if (std::exchange(queue->launches, 0) != 0) used.emplace(queue->priority, queue->sms);
  }
  return used;
}

TEST_P(FakeDriver, UnderAReservationBusyLanesStayFewerThanTheQueues) {
  using Stream = std::pair<int, unsigned>;
  restart({.batching = detail::Batching::never});
  const Kernel add = kernel("add");
  const auto data = zeroed(40);
  const auto submit = [&] {
    fake().set_stopped(true);
    {
      const Concurrent scope;
      for (const auto& array : data) add[{1, 4}](array, 1);
      const Urgent urgent;
      for (std::size_t first = 0; first < 3; ++first) add[{1, 4}](data[first], 1);
    }
    fake().set_stopped(false);
    runtime().wait();
    return streams_used(fake());
  };
  {
    const Reservation reservation = runtime().reserve(2);
    const Stream ordinary{0, 14};
    EXPECT_THAT(submit(), ElementsAre(Stream{-5, 2}, Stream{-5, 2}, Stream{-2, 14}, ordinary, ordinary,
                                      ordinary, ordinary));
  }
  const Stream ordinary{0, 0};
  EXPECT_THAT(submit(), ElementsAre(Stream{-5, 0}, Stream{-5, 0}, Stream{-2, 0}, ordinary, ordinary, ordinary,
                                    ordinary));
}

TEST_P(FakeDriver, ADriverThatCannotSplitLeavesPriority) {
  fake().fail_next("cuGreenCtxCreate", CUDA_ERROR_NOT_SUPPORTED);
  ::testing::internal::CaptureStderr();
  const Reservation reservation = runtime().reserve(2);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              HasSubstr("only its priority: cuda:0 failed while splitting"));
  EXPECT_EQ(reservation.sms(), 0);
  const Urgent urgent;
  kernel("add")[{1, 4}](runtime().empty<int>(4), 1).wait();
  EXPECT_THAT(streams_used(fake()), ElementsAre(std::pair(-5, 0U)));
}

TEST_P(FakeDriver, AnUrgentCopyIsAKernelOnlyBesideALargeOne) {
  const auto large = runtime().empty<int>(1 << 20);
  const auto staging = runtime().pinned<int>(1 << 20);
  const auto small = runtime().array({1, 2, 3});
  const auto out = runtime().pinned<int>(3);
  for (const std::size_t kernels : {0, 1}) {
    zero(out);
    runtime().wait();
    fake().set_stopped(true);
    if (kernels != 0) copy(staging, large);
    const Urgent urgent;
    copy(out, small);
    EXPECT_EQ(fake().count("cuLaunchKernel"), kernels);
    fake().set_stopped(false);
    EXPECT_THAT(out.host(), ElementsAre(1, 2, 3));
  }
}

TEST_P(FakeDriver, LargeCopiesFromManyThreadsShareABoundedPool) {
  std::vector<int> values(7'000'001);
  std::iota(values.begin(), values.end(), 0);
  std::vector<std::jthread> threads;
  while (threads.size() < 4)
    threads.emplace_back([&] { EXPECT_TRUE(runtime().array(values).to_vector() == values); });
  threads.clear();
  EXPECT_GE(fake().count("cuMemHostAlloc"), 2);
  EXPECT_LE(fake().count("cuMemHostAlloc"), 2 * detail::cuda::Transfers::max_threads_in_all);
}

TEST_P(FakeDriver, TuningTriesSplitsForHeavyTasksAndKeepsOneThatGains) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2, 17);
  // Its other uses are short, which must not rule a split out.
  for (int use = 0; use < 3; ++use) add[{1, 1}](data[0], 0).wait();
  fake().kernel_milliseconds = 10'000;  // so that the host's own time, which is taken off, decides nothing
  const Plan plan = record(
      [&] {
        for (const auto& array : data) add[{17, 1}](array, 1);
      },
      {.tune = true});
  for (int run = 0; run < 12; ++run) {
    plan.run();
    // From the first split on, each trial is faster than the last.
    if (fake().count("cuGreenCtxCreate") != 0) fake().kernel_milliseconds *= 0.9F;
    runtime().wait();
  }
  EXPECT_THAT(text_of(plan), HasSubstr("It chose 4 SMs for add, 12 for the others."));
  EXPECT_THAT(data[1].to_vector(), Each(12));
}

TEST_P(FakeDriver, EachGpuHasItsOwnRuntime) {
  detail::Core second(detail::cuda::open_device(FakeGpu::driver(), 1), {});
  const Runtime other = detail::Handles::runtime(second);
  const auto there = other.zeros<int>(4);
  const auto here = zeroed(1).front();
  {
    const Concurrent scope;
    kernel("add")[{1, 4}](here, 1);
    other.kernel(suite_source(), "add")[{1, 4}](there, 2);
  }
  EXPECT_EQ(other.counters().launches, 1);
  EXPECT_THAT(here.to_vector(), Each(1));
  EXPECT_THAT(there.to_vector(), Each(2));
  EXPECT_THAT(message_of<ArgumentError>([&] { copy(here, there); }),
              HasSubstr("is on cuda:1, but the task runs on cuda:0"));
  EXPECT_THAT(message_of<ArgumentError>([] { detail::cuda::open_device(FakeGpu::driver(), 2); }),
              HasSubstr("the last GPU here is cuda:1"));
}

// Uses every part of the device. Returns whether the answer is right, or throws.
bool tour(detail::Core& core) {
  const Runtime runtime = detail::Handles::runtime(core);
  const Kernel add = runtime.kernel(suite_source(), "add");
  const std::vector data{runtime.array({1, 1}), runtime.zeros<int>(2)};
  const auto out = runtime.pinned<int>(2);
  auto amount = param(1);
  const auto clear_first = [&](Stream stream) {
    if (FakeGpu::driver().cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(data[1].data()), 0, 4, stream) !=
        CUDA_SUCCESS)
      throw Error("fill");
  };
  {
    const Concurrent scope;
    for (const auto& array : data) add[{1, 2}](array, 10);
    runtime.kernel(suite_source(), "add_from")[{1, 2}](data[1], data[0].data());
  }
  runtime.host_task([data] { copy(data[0], data[1].to_vector()); },
                    {.reads = {data[1]}, .writes = {data[0]}});
  const Plan plan = record([&] {
    zero(out);
    add[{1, 2}](data[1], amount);
    runtime.task(clear_first, {.writes = {data[1]}, .capture = true});
    copy(out, data[1]);
  });
  plan.run();
  amount.set(100);
  {
    const Reservation reservation = runtime.reserve(2);
    const Urgent urgent;
    plan.run();
  }
  runtime.task(clear_first, {.writes = {data[1]}});
  const bool right = out.host()[1] == 122 && data[0].to_vector() == std::vector{21, 21};
  runtime.wait();
  return right;
}

class FailingDriver : public ::testing::TestWithParam<CUresult> {};
INSTANTIATE_TEST_SUITE_P(With, FailingDriver,
                         ::testing::Values(CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY,
                                           CUDA_ERROR_ILLEGAL_ADDRESS));

TEST_P(FailingDriver, EachCallInTurnGivesAnErrorOrTheRightAnswerAndLeaksNothing) {
  int errors = 0;
  ::testing::internal::CaptureStderr();  // errors that the tour left unraised
  // Each status starts at another call, so that thinned sweeps do not all skip the same ones.
  for (std::size_t failing = GetParam() % thinning, calls = SIZE_MAX; failing < calls; failing += thinning) {
    FakeGpu gpu(suite_source());
    gpu.fail_call(failing, GetParam());
    bool threw = false;
    try {
      detail::Core core(detail::cuda::open_device(FakeGpu::driver(), 0), {});
      EXPECT_TRUE(tour(core)) << "call " << failing;
    } catch (const Error&) {
      threw = true;
    }
    calls = gpu.calls().size() + (threw ? thinning : 0);
    errors += threw ? 1 : 0;
    const std::string call = failing < gpu.calls().size() ? gpu.calls()[failing] : "none";
    EXPECT_FALSE(threw && call == "none");
    EXPECT_THAT(gpu.leaks(), IsEmpty()) << call << " failed, as call " << failing;
    EXPECT_THAT(gpu.violations(), IsEmpty()) << call << " failed, as call " << failing;
  }
  ::testing::internal::GetCapturedStderr();
  EXPECT_GT(errors, 150 / thinning);
}

TEST(Ranks, TakeANodesGpusInTurn) {
  const FakeGpu two_gpus(suite_source());
  setenv("OMPI_COMM_WORLD_LOCAL_RANK", "3", 1);
  EXPECT_EQ(detail::cuda::gpu_for_rank(FakeGpu::driver(), detail::local_rank()), 1);
  unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
  EXPECT_EQ(detail::cuda::gpu_for_rank(FakeGpu::driver(), 2), 0);
}

}  // namespace
}  // namespace abreast::testing
