// What only a GPU can run.

#include <chrono>
#include <thread>

#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

class Gpu : public RuntimeTest {};
INSTANTIATE_TEST_SUITE_P(On, Gpu, ::testing::Values("cuda"), device_name);

TEST_P(Gpu, IndependentKernelsReallyOverlap) {
  restart({.batching = detail::Batching::never});
  // Each waits for all the others, for at most two seconds.
  const Kernel meet = runtime().kernel(R"(
      __global__ void meet(unsigned long long address, int* saw, int all) {
        int* const arrived = (int*)address;
        atomicAdd(arrived, 1);
        for (int tries = 0; tries < 2000 && atomicAdd(arrived, 0) < all; ++tries) __nanosleep(1000000);
        *saw = atomicAdd(arrived, 0);
      })");
  const auto arrived = runtime().zeros<int>(1);
  const auto address = reinterpret_cast<unsigned long long>(arrived.data());
  // The first launches are timed, which holds up the others in their hardware queue.
  for (int launch = 0; launch < 3; ++launch) meet[{1, 1}](address, runtime().empty<int>(1), 0);
  zero(arrived).wait();
  const auto saw = runtime().empty<int>(24);
  for (std::size_t which = 0; which < saw.size(); ++which)
    meet[{.grid = 1, .block = 1, .reads = {arrived}}](address, saw.slice(which, which + 1), 24);
  EXPECT_THAT(saw.to_vector(), Each(24));
}

TEST_P(Gpu, SharedMemoryPastTheDefaultLimitNeedsNoSetUpAndMayDifferInABatch) {
  const Kernel last = runtime().kernel(R"(
      __global__ void last(int* out, int count) {
        extern __shared__ int room[];
        for (int i = threadIdx.x; i < count; i += blockDim.x) room[i] = i;
        __syncthreads();
        *out = room[count - 1];
      })");
  const auto out = runtime().empty<int>(2);
  {
    const Concurrent scope;
    last[{1, 64, 400}](out.slice(0, 1), 100);
    last[{1, 64, 60'000}](out.slice(1, 2), 15'000);
  }
  EXPECT_THAT(out.to_vector(), ElementsAre(99, 14'999));
  EXPECT_EQ(ran().batches, 1);
}

TEST_P(Gpu, AGridBarrierMakesTheLaunchCooperative) {
  const Kernel rotate = runtime().kernel(R"(
      #include <cooperative_groups.h>
      __global__ void rotate(int* data) {
        const int next = data[(blockIdx.x + 1) % gridDim.x];
        cooperative_groups::this_grid().sync();
        data[blockIdx.x] = next;
      })");
  const auto data = runtime().array({1, 2, 3});
  rotate[{3, 1}](data);
  record([&] { rotate[{3, 1}](data); }).run();
  EXPECT_THAT(data.to_vector(), ElementsAre(3, 1, 2));
  EXPECT_THAT(message_of<ArgumentError>([&] { rotate[{100'000, 1}](data); }),
              HasSubstr("all 100000 blocks to run at once"));
}

TEST_P(Gpu, ClustersRunUnbatched) {
  if (runtime().device_info().compute_capability < 90) GTEST_SKIP() << "Clusters need sm_90.";
  const Kernel rank = runtime().kernel(R"(
      __global__ void __cluster_dims__(2) rank(unsigned* out) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(out[blockIdx.x])); })");
  const auto out = runtime().empty<unsigned>(4);
  rank[{4, 1}](out);
  EXPECT_THAT(out.to_vector(), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(rank.why_not_batched(), HasSubstr("cluster"));
  EXPECT_THAT(message_of<ArgumentError>([&] { rank[{3, 1}](out); }),
              HasSubstr("multiple of the kernel's cluster"));
}

TEST_P(Gpu, LongChainsThatComeBackRunAsAGraphWithNewArguments) {
  const Kernel mix = kernel("mix");
  std::vector<Array<unsigned>> data(16);
  for (auto& array : data) array = runtime().zeros<unsigned>(1);
  const auto alone = runtime().zeros<unsigned>(1);
  for (unsigned salt = 0; salt < 10; ++salt) {
    for (int step = 0; step < 3; ++step) mix[{1, 1}](alone, 1, nullptr, 0, salt, 50'000);
    runtime().wait();
    const Concurrent scope;
    for (const auto& array : data) {
      for (int step = 0; step < 3; ++step) mix[{1 + salt % 3, 1 + salt}](array, 1, nullptr, 0, salt, 50'000);
    }
    runtime().wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_GE(ran().replays, 3);
  for (const auto& array : data) EXPECT_EQ(array.to_vector(), alone.to_vector());
}

}  // namespace
}  // namespace abreast::testing
