// Waits after every kernel. Given a number, it then makes that many tiny launches, and prints its peak memory
// in KiB. A second number says how many launches come between two waits.

#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "pretend.hpp"

namespace solver {

// As nvcc's stub for a kernel, it has the kernel's symbol.
[[gnu::noinline]] void relax(int stream) {
  pretend_launch(stream, "_ZN6solver5relaxEi", 4, 2000);
  asm volatile("");
}

template <class Number>
[[gnu::noinline]] void step(Number stream) {
  nvtxRangePushA("step");
  relax(stream);                // the launch
  pretend_synchronize(stream);  // the cause
  nvtxRangePop();
}

}  // namespace solver

int main(int count, char** arguments) {
  const nvtxRangeId_t whole = nvtxRangeStartW(L"whole ✓");
  pretend_init();
  for (int stream = 1; stream <= 4; ++stream) pretend_stream(stream, false, 0);
  for (int number = 0; number < 24; ++number) solver::step(1 + number % 4);
  nvtxRangeEnd(whole);
  if (count == 1) return 0;
  const std::uint64_t u = pretend_allocate(4096, false);
  const std::uint64_t v = pretend_allocate(4096, false);
  const long between_waits = count > 2 ? std::strtol(arguments[2], nullptr, 10) : 1;
  const std::array arrays{u, v, u};
  for (long left = std::strtol(arguments[1], nullptr, 10); left > 0; --left) {
    pretend_launch_on(1, "tiny", 1, 1, &arrays.at(left % 2), 2);
    if (left % between_waits == 1 % between_waits) pretend_synchronize(1);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%ld\n", usage.ru_maxrss);
}
