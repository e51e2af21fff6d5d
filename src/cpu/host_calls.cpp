#include "cpu/host_calls.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <memory>
#include <thread>

#include "cpu/block_runner.hpp"
#include "cpu/host_module.hpp"

namespace abreast::detail::cpu {
namespace {

unsigned barrier(bool vote) { return BlockRunner::of_this_thread().barrier(vote); }

module_abi::Exchange exchange(unsigned mask, unsigned long long value, unsigned source_lane) {
  return BlockRunner::of_this_thread().exchange(mask, value, source_lane);
}

unsigned step(const module_abi::Event& event) { return BlockRunner::of_this_thread().step(event); }

void give_way() { BlockRunner::of_this_thread().give_way(); }

void fail(const char* assertion, const char* file, int line, module_abi::Index block,
          module_abi::Index thread) {
  const std::string position = describe_position(block, thread);
  if (assertion == nullptr) throw KernelFailure{fmt::format("{} called __trap().", position)};
  throw KernelFailure{fmt::format("assert({}) failed at {}:{}, in {}.", assertion, file, line, position)};
}

void* dynamic_shared() {
  struct alignas(1024) Memory {
    std::array<std::byte, max_shared_bytes> bytes;
  };
  thread_local const auto memory = std::make_unique<Memory>();
  return memory->bytes.data();
}

long long nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void sleep(unsigned duration) {
  // The system would stretch a shorter sleep to about this, for each thread of the block in turn.
  constexpr unsigned shortest_sleep = 50'000;
  if (duration >= shortest_sleep) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(duration));
    return;
  }
  const long long end = nanoseconds() + duration;
  while (nanoseconds() < end) std::this_thread::yield();
}

}  // namespace

module_abi::HostCalls host_calls() {
  return {barrier, exchange, step, give_way, fail, dynamic_shared, nanoseconds, sleep};
}

}  // namespace abreast::detail::cpu
