#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "abreast/dim3.hpp"

namespace abreast::detail {

/// The shape of a batched kernel's one parameter: a table with each member's grid and arguments.
struct BatchLayout {
  std::uint32_t table_size = 0;  // in bytes
  std::uint32_t capacity = 0;    // the most members that fit
};

/// Fills in a table, in the caller's memory.
class BatchTable {
 public:
  BatchTable(const BatchLayout& layout, std::span<std::byte> table);

  void add(Dim3 grid, std::span<const std::byte> arguments);

  /// Returns the number of blocks to launch, along x. The caller keeps that below 2^31.
  std::uint32_t finish();
};

}  // namespace abreast::detail
