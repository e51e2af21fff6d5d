#include "gate/estimate.hpp"

#include <algorithm>

namespace abreast::detail::gate {

Estimate estimate_of(const Program& program, std::uint32_t sms) {
  Estimate estimate;
  float filled_us = 0;
  std::vector<float> ends_us;
  for (const Node& node : program.nodes()) {
    const float own_us = std::max(0.0F, node.duration_us - costs::timing_overhead_us);
    const float taken_us = is<Join>(node.operation) ? 0 : own_us + costs::chained_launch_us;
    float start_us = 0;
    for (const Edge edge : program.follows(node)) start_us = std::max(start_us, ends_us[edge.node]);
    ends_us.push_back(start_us + taken_us);

    const auto* launch = std::get_if<Launch>(&node.operation);
    filled_us +=
        own_us * (launch != nullptr
                      ? std::min(1.0F, static_cast<float>(launch->grid.count()) / static_cast<float>(sms))
                      : 1);
    estimate.in_turn_us += taken_us;
    estimate.abreast_us = std::max({estimate.abreast_us, ends_us.back(), filled_us});
    estimate.is_all_tiny = estimate.is_all_tiny && own_us <= costs::driver_launch_us;
  }
  return estimate;
}

}  // namespace abreast::detail::gate
