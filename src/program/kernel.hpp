#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "abreast/dim3.hpp"
#include "program/durations.hpp"
#include "program/signature.hpp"

namespace abreast::detail {

/// A kernel that is ready to launch. Each device derives its own.
struct DeviceKernel {
  KernelDescription description;
  std::string own_name;                     // in the language that it was written in, where that is not C++
  std::vector<std::string> variable_names;  // of those that it reaches, as its accesses number them
  std::uint32_t max_threads = 0;
  std::uint32_t max_shared_bytes = 0;  // dynamic
  Dim3 cluster;                        // the grid is a multiple of it

  std::uint32_t batch_capacity = 0;  // 0 where it cannot be batched
  std::uint32_t batch_max_threads = 0;
  std::string unbatchable;  // completes "not batched: it ..."

  mutable std::array<Durations, 2> durations{};  // of wide and of narrow grids

  virtual ~DeviceKernel() = default;

  const std::string& name() const { return own_name.empty() ? description.name : own_name; }

  /// The most blocks that can run at once, which is all that a cooperative launch may have.
  virtual std::uint64_t resident_blocks(Dim3 block, std::uint32_t shared_bytes) const = 0;
};

}  // namespace abreast::detail
