#include <array>
#include <numeric>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

TEST_P(RuntimeTest, DataOfAnySizeGoesThereAndBack) {
  // Around the sizes at which a copy changes its route, and its number of chunks.
  constexpr std::size_t chunk = std::size_t{1} << 20;
  for (const std::size_t size :
       {std::size_t{0}, std::size_t{1}, chunk, chunk + 1, 2 * chunk, 3 * chunk + 5}) {
    std::vector<int> values(size);
    std::iota(values.begin(), values.end(), 1);
    const auto on_device = runtime().array(values);
    const auto pinned = runtime().pinned<int>(size);
    const auto second = runtime().pinned<int>(size);
    copy(pinned, runtime().array(on_device));
    copy(second, pinned);
    EXPECT_TRUE(second.to_vector() == values) << size;
    EXPECT_TRUE(on_device.to_vector() == values) << size;
  }
}

TEST_P(RuntimeTest, AnUploadsSourceMayChangeAtOnce) {
  const auto data = zeroed(1).front();
  const auto pinned = runtime().pinned<int>(4);
  std::array values{1, 2, 3, 4};
  const Concurrent scope;
  copy(data, values);
  copy(pinned, values);
  values.fill(0);
  copy(values, data);
  EXPECT_THAT(values, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(pinned.host(), ElementsAre(1, 2, 3, 4));
}

TEST_P(RuntimeTest, BadSlicesViewsAndCopiesAreRefused) {
  const auto data = runtime().array({1, 2, 3});
  EXPECT_EQ(message_of<ArgumentError>([&] { data.slice(1, 4); }),
            "The slice [1, 4) is not within an array of 3 elements. It needs first <= last <= size.");
  EXPECT_THROW(data.slice(2, 1), ArgumentError);
  EXPECT_THROW(data.slice(1, 3).slice(0, 3), ArgumentError);
  EXPECT_THROW(data.as<double>(), ArgumentError);
  EXPECT_THROW(data.slice(1, 3).as<double>(), ArgumentError);
  EXPECT_THAT(message_of<ArgumentError>([&] { data.host(); }), HasSubstr("abreast::pinned"));
  EXPECT_THAT(message_of<ArgumentError>([&] { copy(data, std::vector{1}); }),
              HasSubstr("has 3 elements, but the source has 1"));
  EXPECT_THAT(message_of<ArgumentError>([&] { copy(data.slice(0, 2), data.slice(1, 3)); }),
              HasSubstr("overlap"));
  copy(data, data);
  EXPECT_THAT(data.slice(3, 3).to_vector(), IsEmpty());
  EXPECT_THAT(data.to_vector(), ElementsAre(1, 2, 3));
}

TEST_P(RuntimeTest, RunningOutOfMemoryLosesNothing) {
  const auto data = zeroed(1).front();
  const Concurrent scope;
  kernel("add")[{1, 4}](data, 3);
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime().empty<char>(std::size_t{1} << 46); }),
              HasSubstr("70368744177664 bytes"));
  EXPECT_THROW(runtime().pinned<char>(std::size_t{1} << 46), OutOfMemory);
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime().empty<int>(static_cast<std::size_t>(-1)); }),
              HasSubstr("negative"));
  EXPECT_THAT(data.to_vector(), Each(3));
}

TEST_P(RuntimeTest, AnAllocationWaitsForMemoryThatDroppedArraysHold) {
  if (GetParam() == "cpu") GTEST_SKIP() << "Linux grants more memory than it has.";
  const std::size_t two_fifths = runtime().device_info().memory_bytes / 5 * 2 / sizeof(int);
  const Kernel add = kernel("add");
  const Concurrent scope;
  for (int round = 0; round < 4; ++round) add[{1, 1}](runtime().empty<int>(two_fifths), 0);

  const std::array kept{runtime().empty<int>(two_fifths), runtime().empty<int>(two_fifths)};
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime().empty<int>(two_fifths); }), HasSubstr("has no room"));
}

TEST_P(RuntimeTest, AnArrayDroppedInUseLivesUntilItsTasksEnd) {
  const Kernel add_from = kernel("add_from");
  const auto total = zeroed(1).front();
  {
    const Concurrent scope;
    for (int value = 1; value <= 100; ++value)
      add_from[{1, 4}](total, runtime().array(std::vector(4, value)));
  }
  EXPECT_THAT(total.to_vector(), Each(5050));
}

TEST_P(RuntimeTest, AJoinOutsideAScopeHoldsNothingBack) {
  const auto memory = runtime().zeros<int>(8);
  const auto outs = zeroed(40);
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watch = owner;
  {
    const auto input = runtime().asarray(memory.data(), 8, nullptr, std::move(owner));
    for (const auto& out : outs) kernel("add_from")[{1, 4}](out, input);
    kernel("add_from")[{1, 4}](outs[0], input.slice(0, 4));
  }
  runtime().wait();
  // Nobody waits for the join, so it is seen to have finished only when its lane is next polled.
  for (int attempt = 0; attempt < 1000 && !watch.expired(); ++attempt) zero(memory).wait();
  EXPECT_TRUE(watch.expired());
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().asarray(memory.data(), std::size_t{1} << 40); }),
              HasSubstr("past the end"));
}

TEST_P(RuntimeTest, AsarrayFollowsItsStreamAndKeepsItsOwner) {
  const auto memory = runtime().empty<int>(4);
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watch = owner;
  fill_on(nullptr, memory.data(), 0, memory.bytes());
  const Concurrent scope;
  kernel("add")[{1, 4}](runtime().asarray(memory.data(), 4, nullptr, std::move(owner)), 9);
  EXPECT_FALSE(watch.expired());
  EXPECT_THAT(memory.to_vector(), Each(9));
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace abreast::testing
