#pragma once

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// Takes the calls that matter from the threads that launch on the device, and gives each its kind and
/// activity.
void add_host_calls(Model& model, Interval recorded);

/// A copy this small is latency, not bandwidth, so pinning its memory would not help.
inline constexpr std::uint64_t small_copy_bytes = 64 << 10;

inline bool is_large_pinned(const Op& op) {
  return op.recorded->host_memory == Operation::HostMemory::pinned && op.recorded->size > small_copy_bytes;
}

inline bool is_large_pageable(const Op& op) {
  return op.recorded->host_memory == Operation::HostMemory::pageable && op.recorded->size > small_copy_bytes;
}

}  // namespace abreast::detail::explain
