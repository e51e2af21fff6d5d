#pragma once

// Work on the device that other processes wait for, and that waits for them.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "front/core.hpp"

namespace abreast::detail {

/// One submission of such work, alone or in a plan's graph. Any thread may ask about it.
class CollectiveRun {
 public:
  explicit CollectiveRun(Core& core, std::function<void()> catch_up = {});

  struct Progress {
    bool is_issued = false;  // it waits for nothing on the host
    bool has_finished = false;
    std::optional<std::string> why_skipped{};
  };
  /// Throws DeviceFault.
  Progress progress() const;

  const std::uint64_t number;  // later runs have larger ones
  const std::shared_ptr<Outcome> outcome;
  /// For a loop on the device: tells its witnesses of the turns that have begun since the first. Else empty.
  const std::function<void()> catch_up;

 private:
  Core& core_;
};

}  // namespace abreast::detail
