// Beside a library that uses the default stream, or captures a graph of its own.

#include <thread>

#include "front/handles.hpp"
#include "support/fake_gpu.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

// The test is the other library, and the language that tells the runtime of its current stream.
class OtherLibrary : public RuntimeTest, detail::Language {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    call(driver().cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    detail::this_thread_scope().language = this;
  }

  void TearDown() override {
    detail::this_thread_scope().language = nullptr;
    destroy_graph();
    if (stream != nullptr) call(driver().cuStreamDestroy, stream);
    RuntimeTest::TearDown();
  }

  const detail::Driver& driver() const {
    return GetParam() == "fake" ? FakeGpu::driver() : detail::load_driver();
  }

  template <class Function, class... Values>
  void call(Function function, Values... values) const {
    detail::Handles::core(runtime()).device().call(
        [&](Stream) { EXPECT_EQ(function(values...), CUDA_SUCCESS); }, nullptr);
  }

  template <class Work>
  void capture(const Work& work) {
    call(driver().cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    CUgraph graph = nullptr;
    call(driver().cuStreamEndCapture, stream, &graph);
    call(driver().cuGraphInstantiateWithFlags, &executable_, graph, 0);
    call(driver().cuGraphDestroy, graph);
  }

  void replay(int times) const {
    while (times-- != 0) call(driver().cuGraphLaunch, executable_, stream);
  }

  void destroy_graph() {
    if (executable_ == nullptr) return;
    wait_for(stream);
    call(driver().cuGraphExecDestroy, std::exchange(executable_, nullptr));
  }

  CUstream stream = nullptr;

 private:
  void will_block() noexcept override {}
  bool interrupted() noexcept override { return false; }
  void warn(const std::string& message) override { ADD_FAILURE() << message; }
  void read_current_streams(detail::Device& /*device*/, detail::LibraryStreams& streams,
                            std::shared_ptr<const void>* /*owner*/) override {
    streams.push_back({stream, "Testing"});
  }

  CUgraphExec executable_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(On, OtherLibrary, ::testing::Values("fake", "cuda"), device_name);

TEST_P(OtherLibrary, WorkOnTheDefaultStreamIsPartOfItsTask) {
  const Kernel mix = kernel("mix");
  const auto slow = runtime().zeros<unsigned>(4);
  const auto copy = runtime().zeros<unsigned>(4);
  const auto sum = runtime().zeros<unsigned>(4);
  for (unsigned round = 1; round <= 20; ++round) {
    {
      const Concurrent scope;
      mix[{1, 4}](slow, 4, nullptr, 0, round, GetParam() == "fake" ? 1 : 100'000);
      runtime().task(
          [&](Stream) {
            call(driver().cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(copy.data()),
                 reinterpret_cast<CUdeviceptr>(slow.data()), 4 * sizeof(unsigned), nullptr);
          },
          {.reads = {slow}, .writes = {copy}});
      zero(sum);
      mix[{1, 4}](sum, 4, copy, 4, 0U, 0);
    }
    EXPECT_EQ(sum.to_vector(), slow.to_vector());
  }
}

TEST_P(OtherLibrary, TasksJoinItsCaptureAndRunAtItsReplays) {
  const Kernel add = kernel("add");
  const auto data = zeroed(3);
  const Plan plan = record([&] { add[{1, 4}](data[0], 100); });
  {
    const Concurrent around;
    add[{1, 4}](data[0], 1000);
    capture([&] {
      const Concurrent inside;
      const Task joined = add[{1, 4}](data[0], 1);
      EXPECT_THAT(message_of<StateError>([&] { joined.wait(); }), HasSubstr("another library's capture"));
      plan.run();
      copy(data[1], data[0]);
      runtime().task([&](Stream on) { fill_on(on, data[2].data(), 0xFF, 4 * sizeof(int)); },
                     {.writes = {data[2]}});
    });
  }
  EXPECT_EQ(ran().launches, 1);
  EXPECT_THAT(data[0].to_vector(), Each(1000));
  for (int round = 1; round <= 10; ++round) {
    replay(2);
    add[{1, 4}](data[0], 10'000);
    EXPECT_THAT(data[1].to_vector(), Each(1000 + 10'202 * round - 10'000));
  }
  EXPECT_THAT(data[2].to_vector(), Each(-1));
}

TEST_P(OtherLibrary, WhatCannotJoinIsRefusedAndSpoilsNothing) {
  const Kernel add = kernel("add");
  const auto data = zeroed(2);
  const auto taken = runtime().asarray(data[1].data(), 4, stream);
  const Plan with_host_task = record([&] {
    add[{1, 4}](data[0], 100);
    runtime().host_task([] {}, {.reads = {data[0]}, .name = "report"});
  });
  capture([&] {
    add[{1, 4}](data[0], 1);
    const auto refusal = [](const char* task, const char* reason) {
      return AllOf(HasSubstr(std::string(task) + ": Testing is capturing a CUDA graph"), HasSubstr(reason));
    };
    EXPECT_THAT(message_of<StateError>([&] { add[{1, 4}](taken, 1); }), refusal("add", "asarray"));
    EXPECT_THAT(message_of<StateError>([&] { runtime().host_task([] {}); }),
                refusal("host task", "on the host"));
    EXPECT_THAT(message_of<StateError>([&] { with_host_task.run(); }), refusal("report", "on the host"));
    EXPECT_THAT(message_of<StateError>([&] { copy(data[0], std::vector(4, 7)); }), refusal("upload", "host"));
    EXPECT_THAT(message_of<StateError>([&] { data[0].to_vector(); }), refusal("download", "host"));
    EXPECT_THAT(message_of<StateError>([&] { data[0].wait(); }), refusal("wait", "host"));
    EXPECT_THAT(data[1].to_vector(), Each(0));
  });
  replay(3);
  EXPECT_THAT(data[0].to_vector(), Each(3));
}

TEST_P(OtherLibrary, ItsGraphKeepsOurArraysForAsLongAsItExists) {
  const Kernel add_from = kernel("add_from");
  const auto total = zeroed(1).front();
  const auto& graphs = detail::Handles::core(runtime()).foreign_graphs;
  auto step = runtime().array(std::vector(4, 5));
  capture([&] { add_from[{1, 4}](total, step); });
  step = {};
  const auto others = zeroed(10);
  replay(2);
  EXPECT_THAT(total.to_vector(), Each(10));
  EXPECT_TRUE(graphs.any());
  destroy_graph();
  // The driver tells of it from a thread of its own.
  for (int tries = 0; graphs.any() && tries < 2000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    zero(total);
  }
  EXPECT_FALSE(graphs.any());
}

TEST_P(OtherLibrary, AnotherThreadGoesOnWorkingDuringItsCapture) {
  const Kernel add = kernel("add");
  const auto data = zeroed(1).front();
  capture([&] {
    add[{1, 4}](data, 1);
    std::thread([&] {
      const auto own = runtime().zeros<int>(4);
      add[{1, 4}](own, 2);
      EXPECT_THAT(runtime().host_task([=] { return own.to_vector(); }, {.reads = {own}}).result(), Each(2));
    }).join();
  });
  replay(1);
  EXPECT_THAT(data.to_vector(), Each(1));
}

TEST_P(OtherLibrary, AHeldTaskWhoseStreamIsThenCapturedFailsAlone) {
  const auto data = zeroed(1).front();
  const Concurrent scope;
  auto& graphs = detail::Handles::core(runtime()).foreign_graphs;
  capture([&] { zero(data); });
  ASSERT_TRUE(graphs.any());
  const Task held = kernel("add")[{1, 4}](data, 1);
  destroy_graph();
  capture([&] { EXPECT_THAT(message_of<TaskError>([&] { held.wait(); }), HasSubstr("began to capture")); });
  kernel("add")[{1, 4}](data, 2);
  EXPECT_THAT(data.to_vector(), Each(2));
}

TEST_P(OtherLibrary, AParamThatACaptureReadCannotChangeUnnoticed) {
  const auto data = zeroed(1).front();
  auto byte = param(1);
  const Plan plan = record([&] {
    runtime().task([&](Stream on) { fill_on(on, data.data(), byte.value(), 4 * sizeof(int)); },
                   {.writes = {data}, .capture = true, .name = "fill"});
  });
  const Plan outer = record([&] { plan.run(); });
  byte.set(2);
  for (const Plan& each : {plan, outer})
    EXPECT_THAT(message_of<StateError>([&] { each.run(); }), HasSubstr("\"fill\" read a Param's value"));
  byte.set(1);
  outer.run();
  EXPECT_THAT(data.to_vector(), Each(0x01010101));
}

}  // namespace
}  // namespace abreast::testing
