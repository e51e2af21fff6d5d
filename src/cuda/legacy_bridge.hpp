#pragma once

#include <functional>
#include <mutex>

#include "cuda/context.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// Makes what a function queues on the legacy default stream a part of its task. Thread-safe.
///
/// The legacy stream and every blocking stream wait for each other. So two blocking streams of our own carry
/// the order, and where the function leaves the legacy stream alone, one task does not wait for another.
class LegacyBridge {
 public:
  LegacyBridge(const Context& context, const std::atomic<BlockingStreams>& others)
      : context_(context), others_(others) {}

  /// Calls `queue(lane)`. The context must be current.
  void call(const std::function<void(CUstream)>& queue, CUstream lane);

  /// An event on the legacy stream would wait for the inputs of earlier tasks, through the bridge. Where some
  /// are unfinished and the program has no blocking streams, this makes `lane` follow only the legacy
  /// stream's own work, and returns true.
  bool follow_around(CUstream lane);

 private:
  void link(CUstream later, CUstream earlier);

  const Context& context_;
  const std::atomic<BlockingStreams>& others_;
  std::mutex mutex_;
  OwnedEvent link_;
  OwnedEvent inputs_;  // of every task so far
  OwnedStream into_legacy_;
  OwnedStream out_of_legacy_;
};

}  // namespace abreast::detail::cuda
