#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "cuda/context.hpp"
#include "device/device.hpp"

namespace abreast::detail::cuda {

/// Shares of a GPU's SMs, as green contexts. Thread-safe.
class Shares {
 public:
  explicit Shares(const Context& context);

  std::uint32_t priority_levels() const { return static_cast<std::uint32_t>(1 - highest_priority_); }

  int highest_priority() const { return highest_priority_; }

  /// See Device.
  Split split(std::uint32_t sms, bool keeps_clusters);

  /// The runtime's context must be current.
  OwnedStream make_stream(LaneKind kind);

  /// A graph's kernel node keeps the share that is current when it is added, and can be updated only in that
  /// one.
  class [[nodiscard]] Current {
   public:
    Current(Shares& shares, Share share);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const Driver& driver_;
    std::unique_lock<std::mutex> turn_;
  };

 private:
  struct Green {
    Handle<CUgreenCtx, &Driver::cuGreenCtxDestroy> owned;
    CUcontext context = nullptr;
    std::mutex turn{};  // it may be current on only one thread at a time
  };

  Share add(CUdevResource sms);
  Green& at(Share share);

  const Context& context_;
  int highest_priority_ = 0;
  std::mutex splitting_;  // held while the GPU drains
  std::map<std::pair<std::uint32_t, bool>, Split> splits_;
  std::mutex mutex_;
  std::deque<Green> greens_;
};

}  // namespace abreast::detail::cuda
