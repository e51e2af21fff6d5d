#pragma once

#include <chrono>
#include <optional>

#include "device/device.hpp"
#include "runtime/task_table.hpp"
#include "schedule/lanes.hpp"

namespace abreast::detail {

/// The SMs for a task, where `reserved.first` is kept for urgent work. With no reservation, that is all of
/// them.
inline Share share_for(Priority priority, bool needs_whole_gpu, const Split& reserved) {
  if (needs_whole_gpu) return 0;
  return priority == Priority::urgent ? reserved.first : reserved.rest;
}

/// Says which lanes a task may use.
///
/// A stream whose next kernel must wait blocks its hardware queue, and neither priority nor free SMs help a
/// task behind it. The driver gives a stream an idle queue if there is one. So while urgency is in use, all
/// busy lanes together stay fewer than the queues.
class LanePools {
 public:
  static constexpr std::uint32_t most_lanes = 32;
  /// How long urgency counts as in use after an urgent task.
  static constexpr std::chrono::seconds memory{10};

  explicit LanePools(std::uint32_t hardware_queues) : queues_(hardware_queues) {}

  Lanes::Pool pool_for(const TaskRecord& task) const {
    return in_use_ ? pool_for(task.priority, task.needs_whole_gpu()) : Lanes::Pool{{}, most_lanes};
  }
  Lanes::Pool pool_for(Priority priority, bool needs_whole_gpu) const;

  /// Called with each wave, before its tasks are given lanes.
  void note(std::span<TaskRecord* const> wave);

  /// A reservation that has fallen back to priority is a Split of zeros.
  void set_reservation(std::optional<Split> split);
  Split reserved() const { return reservation_.value_or(Split{}); }

 private:
  std::uint32_t queues_;
  std::optional<Split> reservation_;
  bool in_use_ = false;
  std::chrono::steady_clock::time_point last_urgent_{};
};

}  // namespace abreast::detail
