#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "abreast/dim3.hpp"
#include "program/durations.hpp"
#include "program/signature.hpp"

namespace abreast::detail {

/// What a kernel asks of a fusion that is to run it.
struct Fusability {
  enum class Block : std::uint8_t {
    none,               // it cannot be fused
    own_in_whole_rows,  // as below, and with one dimension, or an x that is a multiple of 32
    own,                // its threads wait for each other, or know their warp, so there may be no spare ones
    any,
  };

  Block block = Block::none;
  std::uint32_t arguments_alignment = 1;
  std::vector<std::string> assembler_options{};
  std::string obstacle{};  // completes "not fused: it ...", for one that can be batched
};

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
  Fusability fusability;

  mutable std::array<Durations, 2> durations{};  // of wide and of narrow grids

  virtual ~DeviceKernel() = default;

  const std::string& name() const { return own_name.empty() ? description.name : own_name; }

  /// The most blocks that can run at once, which is all that a cooperative launch may have.
  virtual std::uint64_t resident_blocks(Dim3 block, std::uint32_t shared_bytes) const = 0;
};

}  // namespace abreast::detail
