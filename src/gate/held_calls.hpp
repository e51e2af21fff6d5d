#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "gate/call.hpp"
#include "gate/seen_kernel.hpp"
#include "program/operation.hpp"

namespace abreast::detail::gate {

/// A call as it waits. A launch's packed arguments follow it in memory, as does the whole of another call.
struct alignas(16) Held {
  const Shape* shape = nullptr;  // of a launch
  CUstream stream = nullptr;
  CUcontext context = nullptr;
  Dim3 grid{};
  std::uint32_t bytes = 0;  // to the next one. 0 means that the next is at the ring's start
  bool is_due = false;      // to be issued alone
  bool is_issued = false;

  SeenKernel* kernel() const { return shape != nullptr ? shape->kernel : nullptr; }
  std::byte* arguments() { return reinterpret_cast<std::byte*>(this + 1); }

  template <class Kind>
  const Kind* as() const {
    return shape == nullptr ? std::get_if<Kind>(&reinterpret_cast<const Call*>(this + 1)->what) : nullptr;
  }

  /// Whether a graph can hold it, and as what.
  bool is_work() const {
    return shape != nullptr ? shape->attributes.empty()
                            : as<CopyCall>() != nullptr || as<FillCall>() != nullptr;
  }
  Launch launch() const {
    const DeviceKernel& device = shape->kernel->device;
    return {&device,      grid,
            shape->block, shape->shared_bytes,
            false,        {reinterpret_cast<const std::byte*>(this + 1), device.description.signature.size}};
  }
  Operation operation() const;

  bool is_narrow() const { return grid.count() <= shape->kernel->sms; }
  Durations& durations() const { return shape->kernel->device.durations[is_narrow() ? 1 : 0]; }
};

using Calls = std::span<Held* const>;

/// A ring of calls, for one thread at a time that adds, and one at a time that takes. Places only ever grow.
class HeldCalls {
 public:
  using Place = std::uint64_t;

  /// False where there is no room.
  bool add(const Call& call, CUcontext context, const Shape* shape);

  Place end() const { return end_.load(std::memory_order_acquire); }
  Place released() const { return released_.load(std::memory_order_acquire); }
  std::uint64_t added() const { return added_.load(std::memory_order_relaxed); }

  /// Appends new calls, as far as `most` in all. Returns the place after the last.
  Place take(std::vector<Held*>& pending, std::size_t most);
  /// Gives back the room before this call, or with null, that of all that were taken.
  void release_up_to(const Held* oldest);

 private:
  static constexpr std::size_t size = costs::held_bytes;

  Held* at(Place place) const { return reinterpret_cast<Held*>(ring_->bytes.data() + place % size); }
  bool has_room_up_to(Place place);

  struct alignas(Held) Ring {
    std::array<std::byte, size> bytes;
  };

  std::unique_ptr<Ring> ring_ =
      std::make_unique_for_overwrite<Ring>();  // its pages are not touched until used
  alignas(64) std::atomic<Place> end_ = 0;
  std::atomic<std::uint64_t> added_ = 0;
  alignas(64) Place known_released_ = 0;
  alignas(64) std::atomic<Place> released_ = 0;
  alignas(64) Place taken_ = 0;
};

/// The buffer in a launch's `extra`. Nothing unless that is all that it holds.
std::optional<std::span<const std::byte>> buffer_in(void** extra);

}  // namespace abreast::detail::gate
