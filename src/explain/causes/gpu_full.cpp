#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "explain/cause.hpp"
#include "explain/occupancy.hpp"

namespace abreast::detail::explain {
namespace gpu_full_cause {
namespace {

std::vector<Instance> find(const Model& model) {
  Case found{model, room_for_instances(model)};
  for (Index number = model.focus.first; number < model.focus.last; ++number) {
    const Op& op = model.ops[number];
    if (op.is_wide() && !op.is_communication)
      found.instances.push_back({op.start(), op.duration(), number, op.call});
  }
  if (time_covered_by(found) < found.span() / 2) found.instances.clear();
  return std::move(found.instances);
}

Telling tell(const Case& found) {
  std::map<std::string_view, Us> by_limit;
  for (const Instance& each : found.instances)
    by_limit[occupancy_of(*found.model.ops[each.op].recorded, found.model.gpu).limit] += each.duration;
  const auto [limit, time] =
      *std::ranges::max_element(by_limit, {}, [](const auto& entry) { return entry.second; });
  return {
      .title = "The kernels already fill the GPU",
      .summary = fmt::format(
          "For {}, a kernel had blocks enough for all {} SMs, so another stream finds no room. The SMs "
          "run out of {}{}; the kernel with the most time is {}",
          found.part_of_span(), found.model.gpu.sms, limit,
          by_limit.size() > 1 ? fmt::format(" in {} of that time", percent(time, found.total())) : "",
          found.main_name()),
      .fix = fmt::format(
          "Do not add streams; make these kernels faster, with a kernel profiler such as Nsight Compute.{}",
          found.library().has_green_contexts
              ? " If one is bound by memory and an independent one by arithmetic, splitting the SMs "
                "between them with green contexts can gain."
              : ""),
      .with_abreast = "For launches through `ab.kernel`, `ab.record(tune=True)` tries splitting the SMs."};
}

}  // namespace
}  // namespace gpu_full_cause

const Cause gpu_full{"gpu-full", Cause::Rank::gains_nothing, gpu_full_cause::find, nullptr,
                     gpu_full_cause::tell};

}  // namespace abreast::detail::explain
