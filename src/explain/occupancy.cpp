#include "explain/occupancy.hpp"

#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <queue>

namespace abreast::detail::explain {
namespace {

double stated_or(std::uint32_t stated, double usual) { return stated != 0 ? stated : usual; }

// From the table of compute capabilities in CUDA's programming guide.
double block_slots(std::uint32_t capability) {
  if (capability == 75 || capability == 86 || capability == 87) return 16;
  return capability == 89 || capability >= 110 ? 24 : 32;
}

// Gives the starts on a clock that slows down as the SMs are overfilled, and sets the lengths by it.
std::vector<Us> set_lengths(std::vector<Op>& ops) {
  std::vector<Us> starts(ops.size());
  std::priority_queue<std::pair<Us, Index>, std::vector<std::pair<Us, Index>>, std::greater<>> running;
  Us now = 0;
  Us clock = 0;
  double load = 0;
  const auto advance_to = [&](Us time) { clock += (time - std::exchange(now, time)) / std::max(1.0, load); };
  const auto end_those_before = [&](Us time) {
    for (; !running.empty() && running.top().first <= time; running.pop()) {
      Op& op = ops[running.top().second];
      advance_to(op.end());
      op.length = op.is_transfer() ? op.duration() : clock - starts[running.top().second];
      op.load_at_end = static_cast<float>(load);
      load = running.size() == 1 ? 0 : load - op.share();
    }
  };
  for (Index op = 0; op < ops.size(); ++op) {
    end_those_before(ops[op].start());
    advance_to(ops[op].start());
    starts[op] = clock;
    load += ops[op].share();
    running.emplace(ops[op].end(), op);
  }
  end_those_before(std::numeric_limits<Us>::infinity());
  return starts;
}

}  // namespace

Occupancy occupancy_of(const Operation& kernel, const trace::Gpu& gpu) {
  if (kernel.kind != Operation::Kind::kernel || kernel.size == 0 || kernel.threads == 0 || gpu.sms == 0)
    return {};
  constexpr double no_limit = std::numeric_limits<double>::infinity();
  const double warp = stated_or(gpu.warp_size, 32);
  const double threads = std::ceil(kernel.threads / warp) * warp;
  const double registers = std::ceil(kernel.registers / 8.0) * 8 * threads;
  const bool knows_shared = kernel.shared_bytes != 0 && gpu.shared_per_sm != 0;
  const std::array<std::pair<double, std::string_view>, 4> fits{{
      {stated_or(gpu.threads_per_sm, 2048) / threads, "threads"},
      {registers != 0 ? stated_or(gpu.registers_per_sm, 65536) / registers : no_limit, "registers"},
      {knows_shared ? static_cast<double>(gpu.shared_per_sm) / kernel.shared_bytes : no_limit,
       "shared memory"},
      {stated_or(gpu.blocks_per_sm, block_slots(gpu.compute_capability)), "block slots"},
  }};
  const auto [blocks, limit] = *std::ranges::min_element(fits, {}, [](const auto& fit) { return fit.first; });
  return {static_cast<double>(kernel.size) / (std::max(1.0, std::floor(blocks)) * gpu.sms), limit};
}

void measure_sharing(Model& model) {
  constexpr Index most_ties = 8;
  std::vector<Op>& ops = model.ops;
  const std::vector<Us> starts = set_lengths(ops);
  const auto wide_end = [&](Index op) { return ops[op].is_wide() ? starts[op] + ops[op].length : 0; };
  Us full_until = 0;
  for (Index op = 0; op < ops.size(); ++op) {
    Us until = full_until;
    for (Index next = op + 1;
         next < ops.size() && next <= op + most_ties && ops[next].start() == ops[op].start(); ++next)
      until = std::max(until, wide_end(next));
    const bool needs_no_room = !ops[op].is_kernel() || model.stream_of(ops[op]).priority < 0;
    ops[op].head_start =
        needs_no_room ? INFINITY
                      : std::nextafter(static_cast<float>(std::max(0.0, until - starts[op])), INFINITY);
    full_until = std::max(full_until, wide_end(op));
  }
}

}  // namespace abreast::detail::explain
