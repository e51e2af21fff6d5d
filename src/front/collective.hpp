#pragma once

// Work on the device that other processes wait for, and that waits for them.

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "front/core.hpp"

namespace abreast::detail {

/// One submission of such work, alone or in a plan's graph. Any thread may ask about it.
class CollectiveRun {
 public:
  explicit CollectiveRun(Core& core);

  /// Throws DeviceFault.
  bool has_finished() const;

  /// The error for which it does nothing, if there is one.
  std::optional<std::string> why_skipped() const;

  const std::shared_ptr<Outcome> outcome;
  std::atomic<TaskId> task = 0;  // until it has been submitted

 private:
  Core& core_;
};

}  // namespace abreast::detail
