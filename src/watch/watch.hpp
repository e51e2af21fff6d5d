#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "scope/scope.hpp"
#include "watch/comparison.hpp"
#include "watch/subscription.hpp"

namespace abreast::detail::watch {

/// Decodes the calls to the driver that this thread makes, and PyTorch's backward passes, until `finish`. The
/// calls go ahead as usual.
class Watch {
 public:
  /// Throws StateError where a profiler or another Watch has CUPTI, and DeviceError where that fails.
  Watch(const Cupti& cupti, const Driver& driver, Device& device, calls::Uploads uploads);
  ~Watch() { stop(); }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// Whether it has seen something that cannot be run again.
  bool is_refused() const { return is_refused_; }
  std::uint32_t operations() const { return operations_; }

  /// On the thread that began it.
  Sighting finish(std::vector<Input> inputs);

 private:
  static void after_call(const CUpti_CallbackData& call);
  void take(const CUpti_CallbackData& call);
  void stop();

  std::optional<Subscription> subscription_;
  std::thread::id thread_ = std::this_thread::get_id();
  calls::Decoder decoder_;
  std::shared_ptr<const void> ends_replays_;
  WatchedCall call_;
  std::atomic<bool> is_refused_ = false;
  std::atomic<std::uint32_t> operations_ = 0;
};

}  // namespace abreast::detail::watch
