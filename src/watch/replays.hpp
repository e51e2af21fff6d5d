#pragma once

#include <atomic>

#include "device/device.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::watch {

/// A watched call and its replays, as the runtime sees them: a graph that runs unseen, and may use our
/// arrays.
class Replays final : public ForeignGraph {
 public:
  Replays(const Driver& driver, Device& device) : driver_(driver), device_(device) {}

  void add(const Work& work, Stream stream) override;
  void order(Stream earlier, Stream later) override;
  bool is_gone() const override { return is_gone_; }

  /// There will be no more. It waits for those in flight, if they hold any of our tasks.
  void end() noexcept;

 private:
  const Driver& driver_;
  Device& device_;
  bool has_tasks_ = false;
  std::atomic<bool> is_gone_ = false;
};

}  // namespace abreast::detail::watch
