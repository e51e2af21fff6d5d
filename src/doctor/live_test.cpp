#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "abreast/scope.hpp"
#include "doctor/doctor.hpp"

namespace abreast::detail::doctor {
namespace {

constexpr const char* source = R"(__global__ void spin(float* value, int rounds) {
  float x = *value;
  for (int round = 0; round < rounds; ++round) x = x * 0.999f + 1;
  *value = x;
})";

// The best of three, since the machine may be busy.
template <class Submit>
double milliseconds_for(const Runtime& runtime, const Submit& submit) {
  double best = INFINITY;
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    submit();
    runtime.wait();
    best = std::min(
        best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

Checks test_overlap(const Runtime& runtime) {
  constexpr int rounds = 1'000'000;
  constexpr std::size_t kernels = 4;
  const Kernel spin = runtime.kernel(source);
  const auto values = runtime.zeros<float>(kernels);
  const auto spin_on = [&](std::size_t value) { spin[{1, 1}](values.slice(value, value + 1), rounds); };
  // Outside a scope nothing is batched, so these are launches on streams.
  const auto spin_all = [&](bool apart) {
    for (std::size_t each = 0; each < kernels; ++each) spin_on(apart ? each : 0);
  };
  const double in_turn = milliseconds_for(runtime, [&] { spin_all(false); });
  const double apart = milliseconds_for(runtime, [&] { spin_all(true); });
  Checks checks{{"kernels overlap",
                 fmt::format("{} kernels took {:.1f} ms in turn, and {:.1f} ms side by side ({:.1f}x)",
                             kernels, in_turn, apart, in_turn / apart)}};
  if (!runtime.device_info().is_gpu) return checks;

  const char* const fix = "Look for a setting below, a profiler or debugger, or another program on this GPU.";
  if (in_turn < 2 * apart) checks.back().fix = fix;
  constexpr std::size_t bytes = std::size_t{64} << 20;
  const auto from = runtime.pinned<char>(bytes);
  const auto to = runtime.empty<char>(bytes);
  const double copying = milliseconds_for(runtime, [&] { copy(to, from); });
  const double spinning = in_turn / kernels;
  const double both = milliseconds_for(runtime, [&] { spin_on(0), copy(to, from); });
  const double hidden = std::clamp((copying + spinning - both) / std::min(copying, spinning), 0.0, 1.0);
  checks.push_back(
      {"copies overlap",
       fmt::format("a {:.1f} ms upload ({:.0f} GB/s) and a {:.1f} ms kernel took {:.1f} ms together", copying,
                   static_cast<double>(bytes) / copying / 1e6, spinning, both),
       hidden < 0.5 ? fix : ""});
  return checks;
}

}  // namespace abreast::detail::doctor
