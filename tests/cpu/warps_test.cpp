#include "cpu/launching.hpp"
#include "generated/warp_kernels.hpp"
#include "system/temporary_folder.hpp"

namespace abreast::detail::cpu {
namespace {

using testing::Each;
using testing::ElementsAre;

const HostModule& warps() {
  static const HostModule module = build({std::string(warp_kernels)});
  return module;
}

const HostKernel& warp_kernel(const std::string& name) { return kernel_of(warps(), name); }

template <class Check>
void for_each_kernel(std::string_view prefix, int expected, Check check) {
  int found = 0;
  for (const HostKernel& each : warps().kernels()) {
    if (!each.description.name.starts_with(prefix)) continue;
    SCOPED_TRACE(each.description.name);
    check(each);
    ++found;
  }
  EXPECT_EQ(found, expected);
}

template <class Value>
auto each_of(int count, Value value) {
  std::vector<decltype(value(0))> values(count);
  for (int at = 0; at < count; ++at) values[at] = value(at);
  return values;
}

TEST(Warps, ReduceWithNoSyncwarp) {
  for_each_kernel("sum_", 17, [](const HostKernel& sum) {
    EXPECT_EQ(sum.pace(), Pace::in_step);
    EXPECT_EQ(output_of<int>(sum, 1, 64, 65)[0], 2080);
  });
}

TEST(Warps, ScanWithNoSyncwarp) {
  for_each_kernel("scan_", 5, [](const HostKernel& scan) {
    EXPECT_EQ(output_of<int>(scan, 2, 50, 50),
              each_of(50, [](int t) { return (t % 32 + 1) * (t % 32 + 2) / 2; }));
  });
}

TEST(Warps, ExchangeThroughMemoryThatIsNotVolatile) {
  const auto mirrored = each_of(32, [](int t) { return 31 - t; });
  for (const char* name :
       {"mirror_plain", "mirror_broadcast", "mirror_counted", "mirror_struct", "mirror_last_statement"}) {
    EXPECT_EQ(output_of<int>(warp_kernel(name), 1, 32, 32), mirrored) << name;
  }
  EXPECT_EQ(output_of<int>(warp_kernel("mirror_copied"), 1, 32, 32, 4), mirrored);
}

TEST(Warps, TheActiveMaskFollowsBranchesAndLoops) {
  const std::vector<unsigned> masks = output_of<unsigned>(warp_kernel("active"), 1, 40, 120);
  for (std::size_t t = 0; t < 40; ++t) {
    const unsigned present = t < 32 ? ~0U : 0xff;
    const unsigned still_looping = (0xfU << t % 4 & 0xf) * 0x11111111;
    EXPECT_THAT(std::span(&masks[3 * t], 3),
                ElementsAre(t % 2 ? 0xaaaaaaaa & present : ~(0x55555555 & present), still_looping & present,
                            present));
  }
}

TEST(Warps, AggregateTheirAtomics) {
  std::vector<int> out = output_of<int>(warp_kernel("aggregated"), 1, 96, 34);
  EXPECT_THAT(std::span(out).first(2), ElementsAre(32, 3));
  EXPECT_THAT(std::span(out).subspan(2),
              testing::UnorderedElementsAreArray(each_of(32, [](int at) { return 3 * at; })));
}

TEST(Warps, MatchValues) {
  EXPECT_THAT(output_of<unsigned>(warp_kernel("matched"), 1, 3, 9),
              ElementsAre(5, ~0U, 0, 2, ~0U, 0, 5, ~0U, 0));
}

TEST(Warps, LetThreadsWaitForLaterOnes) {
  for_each_kernel("relay_", 3, [](const HostKernel& relay) {
    EXPECT_EQ(output_of<int>(relay, 1, 34, 35), each_of(35, [](int at) { return 34 - at; }));
  });
  // These take thousands of turns to be seen as spinning.
  for_each_kernel("slow_relay_", 3, [](const HostKernel& relay) {
    EXPECT_THAT(output_of<int>(relay, 1, 3, 4), ElementsAre(3, 2, 1, 0));
  });
  EXPECT_EQ(warp_kernel("relay_atomic").pace(), Pace::turns);
}

TEST(Warps, ComeTogetherAfterAWait) {
  const std::vector<int> out = output_of<int>(warp_kernel("locked"), 1, 32, 97);
  EXPECT_THAT(std::span(out).first(32), Each(32));
  EXPECT_EQ(output_of<int>(warp_kernel("locked"), 3, 96, 97)[96], 288);

  const std::vector<int> seen = output_of<int>(warp_kernel("one_lane_waits"), 1, 96, 34);
  EXPECT_THAT(std::span(seen).first(32), Each(4999));
}

TEST(Warps, AFailureLeavesTheThreadUsable) {
  EXPECT_THAT([] { output_of<int>(warp_kernel("traps_in_step"), 1, 64, 64); },
              throws<Error>("__trap()", "thread (40, 0, 0)"));
  EXPECT_EQ(output_of<int>(warp_kernel("sum_guarded"), 1, 64, 1)[0], 2080);
}

TEST(Warps, KernelsInStepShareVariablesWithOthersAndTheHost) {
  const HostVariable& first = warps().variables().at(0);
  ASSERT_EQ(first.description.name, "first_total");
  *static_cast<int*>(first.address) = 100;
  EXPECT_EQ(warp_kernel("adds_in_step").max_threads, 32);
  output_of<int>(warp_kernel("adds_in_step"), 1, 32, 1);
  output_of<int>(warp_kernel("passes_on"), 1, 1, 1);
  EXPECT_THAT(output_of<int>(warp_kernel("reads_on"), 1, 1, 1), ElementsAre(105));
}

TEST(Warps, OtherKernelsOfTheSourceKeepTheirPace) {
  for_each_kernel("fast_", 4, [](const HostKernel& each) { EXPECT_EQ(each.pace(), Pace::loops); });
  for_each_kernel("turns_", 5, [](const HostKernel& each) { EXPECT_EQ(each.pace(), Pace::turns); });
}

TEST(Warps, ATemplatesArgumentMaySetThePace) {
  const HostModule module = build({R"(
    struct Plain { __device__ static void add(int* to) { atomicAdd(to, 1); } };
    struct Racing { __device__ static void add(volatile int* to) { *to += 1; } };
    template <class Adder> __global__ void k(int* out) { Adder::add(out); })"},
                                  {"k<Plain>", "k<Racing>"});
  EXPECT_EQ(kernel_of(module, "k<Plain>").pace(), Pace::loops);
  EXPECT_THAT(output_of<int>(kernel_of(module, "k<Plain>"), 1, 32, 1), ElementsAre(32));
  EXPECT_THAT(output_of<int>(kernel_of(module, "k<Racing>"), 1, 32, 1), ElementsAre(1));
}

TEST(Warps, ACompilerThatCannotRunThemInStepIsRefused) {
  const TemporaryFolder folder;
  const auto compiler =
      folder.write("old", "#!/bin/sh\ncase \"$*\" in *sanitize*) exit 1;; esac\nexec c++ \"$@\"\n");
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  const Setting setting("ABREAST_CXX", compiler.string());
  EXPECT_THAT([] { build({"__global__ void k(volatile int* out) { *out = 1; }"}); },
              throws<CompileError>("warps must run in step", "ABREAST_CXX"));
}

}  // namespace
}  // namespace abreast::detail::cpu
