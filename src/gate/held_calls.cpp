#include "gate/held_calls.hpp"

#include <chrono>
#include <cstring>
#include <thread>

#include "gate/known.hpp"
#include "program/operation.hpp"

namespace abreast::detail::gate {

void Backoff::pause() {
  constexpr unsigned spins_between_yields = 256;
  if (++spins_ % spins_between_yields == 0) std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

HeldCalls::HeldCalls(const Driver& driver) : driver_(driver), ring_(costs::most_held_calls) {}

void HeldCalls::add(const Call& call, CUcontext context, std::span<const Place> places) {
  const std::uint64_t number = added_.load(std::memory_order_relaxed);
  Held& held = ring_[number % ring_.size()];
  held.call = call;
  held.context = context;
  held.places = places;
  if (const auto* launch = std::get_if<LaunchCall>(&call.what)) {
    if (launch->extra != nullptr) {
      const std::span buffer = *buffer_in(launch->extra);
      held.arguments.assign(buffer.begin(), buffer.end());
    } else if (!places.empty()) {
      held.arguments.resize(places.back().offset + places.back().size);
      for (void** given = launch->parameters; const Place place : places)
        std::memcpy(&held.arguments[place.offset], *given++, place.size);
    }
  }
  added_.store(number + 1, std::memory_order_release);
}

bool HeldCalls::issue_one() {
  if (is_empty()) return false;
  const std::unique_lock lock(issuing_, std::try_to_lock);
  if (!lock || is_empty()) return false;
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t number = issued_.load(std::memory_order_relaxed);
  Held& held = ring_[number % ring_.size()];

  // The thread may have another context, or none, as PyTorch's backward thread does at first.
  CUcontext own = nullptr;
  driver_.cuCtxGetCurrent(&own);
  CUresult status = own != held.context ? driver_.cuCtxPushCurrent(held.context) : CUDA_SUCCESS;
  if (status == CUDA_SUCCESS) {
    status = make(held);
    if (own != held.context) driver_.cuCtxPopCurrent(&own);
  }
  if (status != CUDA_SUCCESS && failure_ == CUDA_SUCCESS) failure_ = status;
  driver_ns_.store(
      driver_ns_ + static_cast<std::uint64_t>((std::chrono::steady_clock::now() - start).count()),
      std::memory_order_relaxed);
  issued_.store(number + 1, std::memory_order_release);
  return true;
}

void HeldCalls::issue_all() {
  const std::uint64_t last = added_.load(std::memory_order_acquire);
  for (Backoff backoff; issued_.load(std::memory_order_acquire) < last;) {
    if (!issue_one()) backoff.pause();
  }
}

CUresult HeldCalls::make(Held& held) {
  CUstream stream = held.call.stream;
  return std::visit(
      Overloaded{
          [&](const LaunchCall& call) { return launch(call, held); },
          [&](const CopyCall& copy) { return driver_.cuMemcpyAsync(copy.to, copy.from, copy.bytes, stream); },
          [&](const FillCall& fill) {
            return fill.width == 1 ? driver_.cuMemsetD8Async(fill.to, static_cast<unsigned char>(fill.value),
                                                             fill.count, stream)
                                   : driver_.cuMemsetD32Async(fill.to, fill.value, fill.count, stream);
          },
          [&](const RecordCall& record) { return driver_.cuEventRecord(record.event, stream); },
          [](const BlockShapeCall& shape) {
            return shape.set(shape.function, shape.block[0], shape.block[1], shape.block[2]);
          },
          [&](const WaitCall& wait) { return driver_.cuStreamWaitEvent(stream, wait.event, 0); }},
      held.call.what);
}

// The arguments go on in the form that they came in, since the driver checks the two differently.
CUresult HeldCalls::launch(const LaunchCall& call, Held& held) {
  std::size_t size = held.arguments.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, held.arguments.data(),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  parameters_.clear();
  if (call.extra == nullptr) {
    for (const Place place : held.places) parameters_.push_back(&held.arguments[place.offset]);
  }
  return driver_.cuLaunchKernel(call.function, call.grid[0], call.grid[1], call.grid[2], call.block[0],
                                call.block[1], call.block[2], call.shared_bytes, held.call.stream,
                                parameters_.empty() ? nullptr : parameters_.data(),
                                call.extra != nullptr ? extra.data() : nullptr);
}

}  // namespace abreast::detail::gate
