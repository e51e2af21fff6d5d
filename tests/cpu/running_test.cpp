#include <cstdint>
#include <latch>
#include <thread>

#include "cpu/launching.hpp"

namespace abreast::detail::cpu {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;

constexpr const char* source = R"(
#include <assert.h>
#include <cuda_runtime.h>
#include <cmath>
#include <cstdint>
#include <cstdio>

__global__ void indices(int* out) {
  int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] += 100 * block + thread + gridDim.z;
}

__global__ void block_sum(int* out) {
  __shared__ int sums[1024];
  sums[threadIdx.x] = threadIdx.x + blockIdx.x;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

extern __shared__ unsigned char pool[];
extern __shared__ unsigned char pool[];
template <class T>
__global__ void reverse(T* out) {
  extern __shared__ __align__(16) T values[];
  static __shared__ alignas(32) int last, unused[3];
  values[threadIdx.x] = threadIdx.x;
  if (threadIdx.x == 1) last = blockDim.x - 1, pool[227 * 1024 - 1] = 10;
  __syncthreads();
  out[threadIdx.x] = [] { return ((T*)pool)[last - threadIdx.x]; }() + pool[227 * 1024 - 1];
}

__global__ void through_global(int* __restrict__ out) {
  out[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x ^ 1] = 5;
  __syncthreads();
  out[threadIdx.x] += 1;
}

struct Fence { __device__ ~Fence(); };
__device__ Fence::~Fence() { __syncthreads(); }
__global__ void hidden_barrier(int* out) {
  __shared__ int value;
  { Fence fence; if (threadIdx.x == 3) value = 9; }
  out[threadIdx.x] = value;
}

__global__ void votes(int* out) {
  int t = threadIdx.x;
  if (t >= 40 || t == 0) return;
  int results[] = {__syncthreads_count(t % 2), __syncthreads_and(t), __syncthreads_and(t != 7),
                   __syncthreads_or(t == 39), __syncthreads_or(0), (int)__ballot_sync(~0u, t % 4 == 0),
                   __any_sync(~0u, t == 35), __all_sync(~0u, t > 0), __all_sync(~0u, t > 1)};
  if (t == 1) memcpy(out, results, sizeof results);
}

__global__ void shuffles(double* out, int width) {
  int t = threadIdx.x + blockDim.x * threadIdx.y;
  out[4 * t] = __shfl_sync(~0u, t, 11, width);
  out[4 * t + 1] = __shfl_up_sync(~0u, float(t), 3, width);
  out[4 * t + 2] = __shfl_down_sync(~0u, double(t), 3, width);
  out[4 * t + 3] = __shfl_xor_sync(~0u, (long long)t << 40, 9, width) >> 40;
}

__global__ void halves(int* out) {
  int value = threadIdx.x;
  if (threadIdx.x >= 16) {
    for (int step = 8; step > 0; step /= 2) value += __shfl_xor_sync(0xffff0000, value, step);
  }
  __syncwarp();
  out[threadIdx.x] = __shfl_sync(~0u, value, warpSize - 1);
}

__global__ void stepwise(int* out) {
  __shared__ volatile int sums[4];
  int t = threadIdx.x;
  sums[t] = t + 1;
  __syncwarp();
  if (t < 2) sums[t] += sums[t + 2];
  __syncwarp();
  if (t < 1) sums[t] += sums[t + 1], *out = sums[0];
}

struct Totals { double real; unsigned long long wide; float single; int low, high, locked, lock; unsigned ring; };
__global__ void atomics(Totals* totals) {
  atomicAdd(&totals->real, 0.5);
  atomicAdd(&totals->wide, 1ull << 32);
  atomicAdd(&totals->single, 1);
  atomicMin(&totals->low, -int(blockIdx.x));
  atomicMax(&totals->high, threadIdx.x);
  atomicInc(&totals->ring, 6);
  while (atomicCAS(&totals->lock, 0, 1) != 0) __nanosleep(10);
  totals->locked += 2;
  __threadfence();
  atomicExch(&totals->lock, 0);
}

static_assert(alignof(float4) == 16 && alignof(float3) == 4 && alignof(double2) == 16 && alignof(uchar4) == 4);
static_assert(sizeof(sqrt(2.f)) == 4 && sizeof(sqrt(2)) == 8 && sizeof(pow(2.f, 2)) == 4 && sizeof(dim3) == 12);
__global__ void maths(double* out, float four) {
  float sine, cosine;
  sincosf(four - 4, &sine, &cosine);
  float punned = 1;
  *(unsigned*)&punned |= 0x80000000;
  double results[] = {rsqrtf(four), cosine, std::sqrt(four), pow(four, 0.5), fmax(four, 5), min(-1, 2u),
                      max(four, NAN), __expf(0), __fmaf_rn(four, 2, 1), __popc(0xf0f), __clz(0), __ffs(8),
                      __ldg(&four), __float_as_int(four), __umulhi(1u << 31, 6), __saturatef(four), __brev(1),
                      __float2int_rn(2.5f), __float2uint_rz(-four), sinpif(four), cospi(3.0), punned,
                      make_float4(1, 2, 3, four).w, __byte_perm(0x33221100, 0x77665544, 0x0172), abs(-four / 8)};
  memcpy(out, results, sizeof results);
}

__global__ void slept(long long* out) {
  long long start = clock64();
  __nanosleep(200000);
  *out = clock64() - start;
}

__global__ void greet(int value) { printf("%u:%d ", threadIdx.x, value); }
__device__ void check(unsigned bad) noexcept { assert(threadIdx.x != bad); }
__global__ void asserts(unsigned bad) { check(bad); }
__global__ void traps() {
  __syncthreads();
  if (blockIdx.x == 1 && threadIdx.x == 40) __trap();
  __syncthreads();
}
__global__ void stuck() {
  if (threadIdx.x == 2) __syncwarp();
  __syncthreads();
}
__global__ void left_out() { __syncwarp(1); }
__global__ void deep(int* out) {
  volatile char local[500 * 1024];
  for (int i = 0; i < sizeof local; i += 512) local[i] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = local[0] + local[499 * 1024];
}
)";

const HostKernel& kernel(const std::string& name) {
  static const HostModule module = build({source}, {"reverse<int>", "reverse<double>"});
  return kernel_of(module, name);
}

template <class Work>
void on_threads(int count, Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
}

TEST(Running, VisitsEachThreadOfTheGivenBlocksOnce) {
  std::vector<int> out(std::size_t{24} * 12);
  const Packed arguments(kernel("indices"), out.data());
  kernel("indices").run({{2, 3, 4}, {3, 2, 2}, 0, arguments.data()}, 3, 20);
  for (int at = 0; at < 24 * 12; ++at) {
    const int block = at / 12;
    ASSERT_EQ(out[at], block >= 3 && block < 20 ? 100 * block + at % 12 + 4 : 0) << at;
  }
}

TEST(Running, SharesMemoryAcrossBarriers) {
  EXPECT_THAT(output_of<int>(kernel("block_sum"), 3, 1024, 3), ElementsAre(523776, 524800, 525824));
  EXPECT_THAT(output_of<int>(kernel("reverse<int>"), 1, 4, 4), ElementsAre(13, 12, 11, 10));
  EXPECT_THAT(output_of<double>(kernel("reverse<double>"), 1, 3, 3), ElementsAre(12, 11, 10));
  EXPECT_THAT(output_of<int>(kernel("through_global"), 1, 2, 2), Each(6));
  EXPECT_THAT(output_of<int>(kernel("stepwise"), 1, 4, 1), ElementsAre(10));
  EXPECT_THAT(output_of<int>(kernel("hidden_barrier"), 1, 4, 4), Each(9));
}

TEST(Running, ManyThreadsHoldFullBlocksAtOnce) {
  constexpr int count = 40;  // with a guard mapping for each stack, these would pass vm.max_map_count
  std::vector<int> out(count);
  const Packed arguments(kernel("block_sum"), out.data());
  std::latch all_have_stacks(count);
  on_threads(count, [&](int block) {
    kernel("block_sum").run({count, 1024, 0, arguments.data()}, block, block + 1);
    all_have_stacks.arrive_and_wait();
  });
  for (int block = 0; block < count; ++block) EXPECT_EQ(out[block], 523776 + 1024 * block);
}

TEST(Running, VotesLeaveOutThreadsThatReturned) {
  EXPECT_THAT(output_of<int>(kernel("votes"), 1, 70, 9), ElementsAre(20, 1, 0, 1, 0, 0x11111110, 0, 1, 0));
}

TEST(Running, ShufflesKeepToTheirWidth) {
  for (const int width : {32, 8}) {
    std::vector<double> expected;
    for (int t = 0; t < 64; ++t) {
      const int first = t / width * width;
      for (const int from : {first + 11 % width, t - 3 >= first ? t - 3 : t,
                             t + 3 < first + width ? t + 3 : t, (t ^ 9) < first + width ? t ^ 9 : t}) {
        expected.push_back(from);
      }
    }
    EXPECT_THAT(output_of<double>(kernel("shuffles"), 1, {16, 4}, 256, width), ElementsAreArray(expected));
  }
}

TEST(Running, PartOfAWarpShufflesWhileTheRestWaits) {
  EXPECT_THAT(output_of<int>(kernel("halves"), 1, 32, 32), Each(376));
}

TEST(Running, AtomicsHoldAcrossThreads) {
  struct Totals {
    double real;
    std::uint64_t wide;
    float single;
    int low, high, locked, lock;
    unsigned ring;
  } totals{};
  const Packed arguments(kernel("atomics"), &totals);
  on_threads(4, [&](std::uint64_t part) {
    kernel("atomics").run({4000, 100, 0, arguments.data()}, 1000 * part, 1000 * (part + 1));
  });
  EXPECT_EQ(totals.real, 200000);
  EXPECT_EQ(totals.wide, std::uint64_t{400000} << 32);
  EXPECT_EQ(totals.single, 400000);
  EXPECT_EQ(totals.low, -3999);
  EXPECT_EQ(totals.high, 99);
  EXPECT_EQ(totals.locked, 800000);
  EXPECT_EQ(totals.ring, 400000U % 7);
}

TEST(Running, MathsAndIntrinsics) {
  const std::vector<double> expected{0.5,        1, 2, 2,          5, 2, 4, 1,  9,  8, 32,         4,  4,
                                     0x40800000, 3, 1, 0x80000000, 2, 0, 0, -1, -1, 4, 0x00117722, 0.5};
  EXPECT_THAT(output_of<double>(kernel("maths"), 1, 1, expected.size(), 4.F), ElementsAreArray(expected));
}

TEST(Running, TheClockCountsNanoseconds) {
  EXPECT_GE(output_of<long long>(kernel("slept"), 1, 1, 1)[0], 200000);
}

TEST(Running, Prints) {
  const HostKernel& greet = kernel("greet");
  testing::internal::CaptureStdout();
  launch(greet, 1, 2, 7);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "0:7 1:7 ");
}

TEST(Running, AThreadHasAsMuchLocalMemoryAsOnAGpu) {
  EXPECT_THAT(output_of<int>(kernel("deep"), 1, 3, 3), ElementsAre(0, 2, 4));
}

TEST(Running, FailuresThrowAndLeaveTheThreadUsable) {
  const auto expect_failure = [](const auto& run, const char* cause, const char* place) {
    EXPECT_THAT(run, throws<Error>(cause, place));
    EXPECT_THAT(output_of<int>(kernel("block_sum"), 1, 64, 1), ElementsAre(2016));
  };
  expect_failure(
      [] { launch(kernel("asserts"), 1, 8, 5U); },
      "asserts: assert(threadIdx.x != bad) failed at kernel.cu:", "thread (5, 0, 0) of block (0, 0, 0)");
  expect_failure([] { launch(kernel("traps"), 2, 64); }, "__trap()", "thread (40, 0, 0) of block (1, 0, 0)");
  expect_failure([] { launch(kernel("stuck"), 1, 64); }, "deadlock", "thread (2, 0, 0)");
  expect_failure([] { launch(kernel("left_out"), 1, 2); }, "0x00000001, leaves it out", "thread (1, 0, 0)");
  expect_failure([] { kernel("traps").run({1, 1, max_shared_bytes + 1}, 0, 1); }, "232449 bytes", "232448");
}

}  // namespace
}  // namespace abreast::detail::cpu
