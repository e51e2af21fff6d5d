#pragma once

#include <chrono>
#include <optional>

#include "engine/task_table.hpp"
#include "passes/lanes.hpp"

namespace abreast::detail {

/// Says which lanes a task may use.
///
/// A stream whose next kernel must wait blocks its hardware queue, and neither priority nor free SMs help a
/// task behind it. The driver gives a stream an idle queue if there is one. So while urgency is in use, all
/// busy lanes together stay fewer than the queues.
class LanePools {
 public:
  explicit LanePools(std::uint32_t hardware_queues) : queues_(hardware_queues) {}

  Lanes::Pool pool_for(const TaskRecord& task) const {
    return in_use_ ? pool_for(task.priority, needs_whole_gpu(task.operation))
                   : Lanes::Pool{{}, costs::stream_lanes};
  }
  Lanes::Pool pool_for(Priority priority, bool whole_gpu) const;

  /// Called with each wave, before its tasks are given lanes.
  void note(Members wave);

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
