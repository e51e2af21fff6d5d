#pragma once

#include <functional>
#include <mutex>

#include "cuda/context.hpp"

namespace abreast::detail::cuda {

/// Makes what a function queues on the legacy default stream a part of its task. Thread-safe.
///
/// The legacy stream and every blocking stream wait for each other. So two blocking streams of our own carry
/// the order, and where the function leaves the legacy stream alone, one task does not wait for another.
class LegacyBridge {
 public:
  explicit LegacyBridge(const Context& context) : context_(context) {}

  /// Calls `queue(lane)`. The context must be current.
  void call(const std::function<void(CUstream)>& queue, CUstream lane);

 private:
  void link(CUstream later, CUstream earlier);

  const Context& context_;
  std::mutex mutex_;
  OwnedEvent link_;
  OwnedStream into_legacy_;
  OwnedStream out_of_legacy_;
};

}  // namespace abreast::detail::cuda
