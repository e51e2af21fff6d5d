#include "engine/lane_pools.hpp"

#include <algorithm>

namespace abreast::detail {

Lanes::Pool LanePools::pool_for(Priority priority, bool whole_gpu) const {
  const LaneKind kind{share_for(priority, whole_gpu, reserved()), priority};
  if (!in_use_ || queues_ == 0) return {kind, costs::stream_lanes};
  // One queue is for lent urgency, and one for the rest: another library's stream, or a task on the whole
  // GPU.
  const std::uint32_t urgent = std::max(1U, queues_ / 4);
  const std::uint32_t ordinary = std::max(queues_, urgent + 3) - urgent - 2;
  if (priority == Priority::lent || (whole_gpu && reserved().first != 0)) return {kind, 1};
  return {kind, priority == Priority::urgent ? urgent : ordinary};
}

void LanePools::note(Members wave) {
  const bool has_urgent =
      std::ranges::any_of(wave, [](const TaskRecord* task) { return task->priority != Priority::ordinary; });
  if (!has_urgent && (!in_use_ || reservation_)) return;
  const auto now = std::chrono::steady_clock::now();
  if (has_urgent) last_urgent_ = now;
  in_use_ = last_urgent_ != decltype(last_urgent_){} && now - last_urgent_ < costs::urgency_lasts;
}

void LanePools::set_reservation(std::optional<Split> split) {
  reservation_ = split;
  in_use_ = true;
}

}  // namespace abreast::detail
