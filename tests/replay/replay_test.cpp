#include <gmock/gmock.h>

#include <abreast/abreast.hpp>

namespace ab = abreast;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

class Replay : public testing::Test {
 protected:
  std::size_t on_a_gpu(std::size_t replays) const { return is_gpu ? replays : 0; }

  bool is_gpu = ab::device_info().is_gpu;
  ab::Kernel add = ab::kernel(
      R"(extern "C" __global__ void add_to(float* to, float amount) { to[threadIdx.x] += amount; })");
  ab::Array<float> data = ab::zeros<float>(1);
};

int calls = 0;

void add_twice(ab::Kernel add, const ab::Array<float>& to, const ab::Param<float>& amount) {
  ++calls;
  for (int launch = 0; launch < 2; ++launch) add[{1, 1}](to, amount);
}

TEST_F(Replay, EachSetOfArgumentsIsWatchedTwiceAndThenReplayed) {
  auto step = ab::replay(add_twice, {.strict = true});
  auto amount = ab::param(1.0F);
  const auto other = ab::zeros<float>(1);
  calls = 0;
  for (const float value : {1.0F, 10.0F}) {
    amount.set(value);
    for (int turn = 0; turn < 10; ++turn) {
      step(add, data, amount);
      step(add, other, amount);
      add[{1, 1}](data, 100);
    }
  }
  EXPECT_THAT(data.to_vector(), ElementsAre(2220));
  EXPECT_THAT(other.to_vector(), ElementsAre(220));
  EXPECT_EQ(step.replayed(), on_a_gpu(28));
  EXPECT_EQ(calls, 40 - on_a_gpu(28));
  EXPECT_EQ(step.why_not().empty(), is_gpu);
}

TEST_F(Replay, ALoopStopsAtTheCallThatSetsItsFlag) {
  auto step = ab::replay([](ab::Kernel kernel, const ab::Array<float>& left, const ab::Array<float>& done) {
    kernel[{1, 1}](done, 0.25F);
    ab::copy(left, done);
    ab::zero(done);
  });
  const auto done = ab::zeros<float>(1);
  EXPECT_EQ(step.repeat_until(50, done.data(), add, data, done), 50);
  EXPECT_EQ(step.replayed(), on_a_gpu(47));
  EXPECT_EQ(step.repeat_until(50, data.data(), add, data, done), 1);
}

TEST_F(Replay, ItIsTriedAgainAfterAWarmUp) {
  auto step = ab::replay(
      [](ab::Kernel kernel, const ab::Array<float>& to) { kernel[{1, 1}](to, std::min(++calls, 10)); });
  calls = 0;
  step.repeat(300, add, data);
  EXPECT_THAT(data.to_vector(), ElementsAre(45 + 291 * 10));
  EXPECT_EQ(step.replayed(), on_a_gpu(300 - 7 - 256 - 2));
}

TEST_F(Replay, WhatItWouldGetWrongIsRunOrRefused) {
  const auto counting = [](ab::Kernel kernel, const ab::Array<float>& to) { kernel[{1, 1}](to, ++calls); };
  auto step = ab::replay(counting);
  calls = 0;
  step.repeat(10, add, data);
  EXPECT_THAT(data.to_vector(), ElementsAre(55));
  EXPECT_THAT(step.why_not(),
              HasSubstr(is_gpu ? "gives the kernel add_to another argument 2" : "CPU device"));
  if (!is_gpu) return;

  EXPECT_THROW(ab::replay(counting, {.strict = true}).repeat(10, add, data), ab::StateError);
  auto reading = ab::replay([](ab::Kernel kernel, const ab::Array<float>& to, const float* amount) {
    kernel[{1, 1}](to, *amount);
  });
  const float on_the_host = 1;
  reading(add, data, &on_the_host);
  EXPECT_THAT(reading.why_not(), HasSubstr("memory on the host"));
}

}  // namespace
