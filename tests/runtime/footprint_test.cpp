// The runtime's own use of memory, on a device that does nothing.

#include <gtest/gtest.h>
#include <malloc.h>

#include <abreast/abreast.hpp>
#include <atomic>
#include <cstdlib>
#include <new>

#include "engine/engine.hpp"
#include "front/handles.hpp"
#include "support/null_device.hpp"
#include "support/resident_memory.hpp"

namespace {
std::atomic<std::size_t> allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace abreast::testing {
namespace {

class Footprint : public ::testing::Test {
 protected:
  detail::Core core{std::make_unique<NullDevice>(), {}};
  Runtime runtime = detail::Handles::runtime(core);
  Kernel kernel = runtime.kernel("");
};

TEST_F(Footprint, ALaunchAllocatesNothing) {
  std::vector<Array<float>> arrays(64);
  for (auto& array : arrays) array = runtime.empty<float>(8);
  const auto allocations_of = [&](std::size_t rounds) {
    const std::size_t before = allocations;
    for (std::size_t round = 0; round < rounds; ++round) {
      for (const auto& array : arrays) kernel[{1, 8}](round % 2 == 0 ? array : array.slice(0, 4));
    }
    runtime.wait();
    return allocations - before;
  };
  for (const bool in_scope : {false, true}) {
    std::optional<Concurrent> scope;
    if (in_scope) scope.emplace();
    EXPECT_GT(allocations_of(1000), 0);
    allocations_of(1000);
    // A timed step, one in thousands, may still grow a list. The passes take a few for each of eight windows.
    EXPECT_LE(allocations_of(1000), in_scope ? 8 * 16 : 4);
  }
}

TEST_F(Footprint, APlanKeepsUnderAKilobyteATask) {
  constexpr std::size_t tasks = 100'000;
  const auto array = runtime.empty<float>(1);
  const auto bytes_in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const std::size_t before = bytes_in_use();
  const Plan plan = record([&] {
    for (std::size_t task = 0; task < tasks; ++task) kernel[{1, 1}](array);
  });
  plan.run().wait();
  EXPECT_EQ(runtime.counters().replays, 1);
  EXPECT_LT((bytes_in_use() - before) / tasks, 1024);
}

TEST_F(Footprint, MemoryIsFlatOverTenMillionTasks) {
  const auto big = runtime.empty<float>(std::size_t{1} << 30);
  const auto fixed = runtime.empty<float>(1);
  std::size_t next = 0;
  const auto submit = [&](std::size_t tasks) {
    const Concurrent scope;
    for (const std::size_t end = next + tasks; next < end; next += 4) {
      kernel[{1, 1}](big.slice(next, next + 1));
      kernel[{1, 1}](read(fixed));
      kernel[{1, 1}](read(fixed));
      kernel[{1, 1}](next % 64 == 0 ? runtime.empty<float>(1) : big.slice(0, 1));
    }
    return resident_mib();
  };
  const double early = submit(1'000'000);
  EXPECT_LT(submit(9'000'000) - early, 4);
  EXPECT_EQ(runtime.counters().tasks, 10'000'000);
}

}  // namespace
}  // namespace abreast::testing
