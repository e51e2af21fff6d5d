#include <atomic>
#include <thread>

#include "support/test_runtime.hpp"
#include "system/temporary_folder.hpp"

// Outside abreast's namespace, as a user's code is.
namespace {

[[gnu::noinline]] void launch_and_wait(const abreast::Kernel& mix, const abreast::Array<unsigned>& data,
                                       int rounds) {
  mix[{1, 1}](data, 1, data, 0, 0, rounds).wait();
}
constexpr int line_of_the_wait = __LINE__ - 2;

}  // namespace

namespace abreast::testing {
namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::SizeIs;

class ProfileTest : public RuntimeTest {
 protected:
  // About 2 ms.
  int rounds() const { return GetParam() == "cpu" ? 1'500'000 : 400'000; }

  Task slow(const std::string& name, const Array<unsigned>& out, const Array<unsigned>& in = {}) const {
    return kernel("mix")[{.grid = 1, .block = 1, .name = name}](out, 1, in.empty() ? out : in, in.size(), 0,
                                                                rounds());
  }

  std::vector<Array<unsigned>> ready_arrays(std::size_t count) const {
    std::vector<Array<unsigned>> arrays;
    for (const Array<int>& each : zeroed(count, 1)) arrays.push_back(each.as<unsigned>());
    kernel("mix"), kernel("add");
    return arrays;
  }
};
INSTANTIATE_TEST_SUITE_P(On, ProfileTest, ::testing::Values("cpu", "cuda"), device_name);

std::vector<std::string> names_in(Profile& profile) {
  std::vector<std::string> names;
  for (const TaskTimes& task : profile.tasks()) names.push_back(task.name);
  return names;
}

auto has_cause(const char* cause) { return Contains(Field(&Finding::cause, cause)); }

TEST_P(ProfileTest, GivesEachKindOfTaskItsTimesInOrder) {
  const auto data = ready_arrays(1).front();
  Profile profile(runtime());
  slow("first", data);
  runtime().host_task([] { std::this_thread::sleep_for(std::chrono::milliseconds(3)); },
                      {.writes = {data}, .name = "think"});
  runtime().task([&](Stream stream) { fill_on(stream, data.data(), 1, 4); },
                 {.writes = {data}, .name = "library"});
  slow("", data);
  zero(data);
  EXPECT_THAT(data.to_vector(), ElementsAre(0));

  ASSERT_THAT(names_in(profile), ElementsAre("first", "think", "library", "mix", "zero", "download"));
  const std::vector<TaskTimes>& tasks = profile.tasks();
  for (std::size_t each = 1; each < tasks.size(); ++each)
    EXPECT_LE(tasks[each - 1].end_us, tasks[each].start_us + 5) << tasks[each];
  EXPECT_GT(tasks[0].end_us - tasks[0].start_us, 500);
  EXPECT_GE(tasks[1].end_us - tasks[1].start_us, 3000);
  EXPECT_FALSE(tasks[1].stream);
  EXPECT_EQ(tasks[2].stream.has_value(), GetParam() == "cuda");
  EXPECT_EQ(profile.report().devices().at(0).kernels, 2);
}

TEST_P(ProfileTest, ShowsBatchesWithTheirMembers) {
  const auto data = zeroed(3);
  const Kernel add = kernel("add");
  ran();
  Profile profile(runtime());
  {
    const Concurrent scope;
    for (int step = 0; step < 2; ++step) {
      for (const auto& each : data)
        add[{.grid = 1, .block = 4, .name = &each == data.data() ? "left" : "right"}](each, 1);
    }
  }
  ASSERT_THAT(profile.tasks(), SizeIs(6));
  ASSERT_EQ(ran().batches, 2);
  for (std::size_t each = 0; each < 6; ++each) {
    EXPECT_EQ(profile.tasks()[each].batch, each / 3);
    EXPECT_EQ(profile.tasks()[each].start_us, profile.tasks()[each / 3 * 3].start_us);
  }
  EXPECT_THAT(profile.report().notes(),
              Contains("6 tasks ran as 2 kernels: 2 x \"batch of 3: left, right x2\"."));
}

TEST_P(ProfileTest, NamesTheTasksInsideAPlansGraph) {
  const auto data = ready_arrays(2);
  const auto counts = zeroed(1).front();
  const Plan plan = record([&] {
    slow("a", data[0]);
    kernel("add")[{.grid = 1, .block = 4, .name = "apart"}](counts, 1);
    zero(data[1]);
    slow("b", data[1], data[0]);
  });
  for (int run = 0; run < 2; ++run) plan.run().wait();
  ran();
  Profile profile(runtime());
  plan.run(), plan.run();

  ASSERT_THAT(names_in(profile), ElementsAre("a", "apart", "zero", "b", "a", "apart", "zero", "b"));
  ASSERT_EQ(ran().replays, 2);
  const std::vector<TaskTimes>& tasks = profile.tasks();
  EXPECT_LE(tasks[0].end_us, tasks[3].start_us);
  EXPECT_LE(tasks[3].end_us, tasks[4].start_us);
  EXPECT_THAT(profile.report().notes(), Not(Contains(HasSubstr("could not be matched"))));
}

TEST_P(ProfileTest, NamesTheTasksOfAWindowThatBecameAGraph) {
  if (GetParam() == "cpu") GTEST_SKIP() << "Only a GPU's windows become graphs.";
  const auto data = zeroed(1).front();
  std::vector<std::string> names;
  const auto run = [&] {
    const Concurrent scope;
    for (int step = 0; step < 10; ++step)
      kernel("add")[{.grid = 1, .block = 4, .name = names.emplace_back(std::to_string(step))}](data, 1);
  };
  for (int tries = 0; tries < 10'000 && ran().replays == 0; ++tries) run(), wait(data);
  names.clear();
  Profile profile(runtime());
  run();
  ASSERT_EQ(names_in(profile), names);
  ASSERT_EQ(ran().replays, 1);
  for (std::size_t each = 1; each < names.size(); ++each)
    EXPECT_LT(profile.tasks()[each - 1].start_us, profile.tasks()[each].start_us);
}

TEST_P(ProfileTest, PromisesNoGainFromSeparatingAChain) {
  const auto data = ready_arrays(1).front();
  Profile profile(runtime());
  for (int step = 0; step < 8; ++step) slow("link", data);
  EXPECT_THAT(profile.report().findings(), Not(has_cause("same-stream")));
  EXPECT_THAT(profile.report().notes(), Contains(HasSubstr("7 of the 8 operations depend on earlier ones")));
}

// The runtime itself has forgotten each task by the time of the next.
TEST_P(ProfileTest, WaitsCostOnlyWhereTasksAreIndependent) {
  const auto data = ready_arrays(8);
  const auto gain_from_not_waiting = [&](bool shares_data) {
    Profile profile(runtime());
    for (const auto& each : data)
      launch_and_wait(kernel("mix"), shares_data ? data.front() : each, 5 * rounds());
    const auto found = std::ranges::find(profile.report().findings(), "host-sync", &Finding::cause);
    return found != profile.report().findings().end() ? *found : Finding{};
  };
  const Finding apart = gain_from_not_waiting(false);
  EXPECT_GT(apart.speedup, 2);
  EXPECT_EQ(apart.location, "profile_test.cpp:" + std::to_string(line_of_the_wait) + " in launch_and_wait");
  EXPECT_LT(gain_from_not_waiting(true).speedup.value_or(1), 1.5);
}

TEST_P(ProfileTest, ReusedMemoryIsNoDependency) {
  ready_arrays(0);
  Profile profile(runtime());
  for (int step = 0; step < 20; ++step) zero(runtime().empty<int>(4)).wait();
  EXPECT_THAT(profile.tasks(), SizeIs(20));
  EXPECT_THAT(profile.report().notes(), Not(Contains(HasSubstr("on earlier ones"))));
}

TEST_P(ProfileTest, ASavedTraceGivesTheSameReport) {
  const auto data = ready_arrays(2);
  const detail::TemporaryFolder folder;
  Profile profile(runtime());
  for (int step = 0; step < 6; ++step) slow("a \"name\"\n", data[step % 2]).wait();
  for (const char* name : {"trace.json", "trace.json.gz"}) {
    profile.save(folder.path() / name);
    EXPECT_EQ(explain(folder.path() / name).json(), profile.report().json());
  }
  EXPECT_THAT(message_of<ArgumentError>([&] { profile.save(folder.write("notes.txt", "mine")); }),
              HasSubstr("not written over"));
  EXPECT_EQ(folder.read("notes.txt"), "mine");
}

TEST_P(ProfileTest, LeavesOutSkippedTasksAndKeepsTheirError) {
  const auto data = ready_arrays(2);
  Profile profile(runtime());
  runtime().host_task([] { throw std::runtime_error("planted"); }, {.writes = {data[0]}, .name = "fails"});
  slow("skipped", data[0]);
  slow("runs", data[1]);
  EXPECT_THAT(names_in(profile), ElementsAre("fails", "runs"));
  EXPECT_THAT(message_of<std::exception>([&] { runtime().wait(); }), HasSubstr("planted"));
}

TEST_P(ProfileTest, ThereIsOneAtATimeAndADroppedOneEnds) {
  {
    const Profile first(runtime());
    EXPECT_THAT(message_of<StateError>([&] { const Profile second(runtime()); }),
                HasSubstr("profiled already"));
  }
  Profile empty(runtime());
  EXPECT_THAT(empty.tasks(), IsEmpty());
  EXPECT_THAT(empty.report().text(), HasSubstr("No GPU work was recorded"));
  const detail::TemporaryFolder folder;
  empty.save(folder.path() / "empty.json");
  EXPECT_EQ(explain(folder.path() / "empty.json").json(), empty.report().json());
}

TEST_P(ProfileTest, StartsAndStopsWhileOtherThreadsWork) {
  const auto data = zeroed(3);
  const Kernel add = kernel("add");
  std::atomic<bool> stop = false;
  std::vector<int> counts(data.size());
  std::vector<std::thread> threads;
  threads.reserve(data.size());
  for (std::size_t each = 0; each < data.size(); ++each) {
    threads.emplace_back([&, each] {
      const Plan plan = record([&] { add[{1, 4}](data[each], 1), add[{1, 4}](data[each], 1); });
      for (; !stop; counts[each] += 3) {
        add[{1, 4}](data[each], 1);
        plan.run();
        runtime().host_task([] {}, {.reads = {data[each]}}).wait();
      }
    });
  }
  std::size_t seen = 0;
  for (int round = 0; round < 4 || seen == 0; ++round) {
    Profile profile(runtime());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    seen += profile.tasks().size();
    for (const TaskTimes& task : profile.tasks())
      EXPECT_TRUE(task.start_us >= 0 && task.end_us >= task.start_us) << task;
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
  for (std::size_t each = 0; each < data.size(); ++each)
    EXPECT_THAT(data[each].to_vector(), Each(counts[each]));
}

}  // namespace
}  // namespace abreast::testing
