#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "abreast/dim3.hpp"

namespace abreast::detail {

/// The driver copies the whole table on every launch. Above 4,096 bytes it needs PTX 8.1.
inline constexpr std::uint32_t batch_table_size = 4096;

/// Starts a table. A record for each member follows: its packed arguments, then its BatchGrid.
struct alignas(16) BatchHeader {
  std::uint32_t members = 0;
  std::uint32_t blocks_each = 0;  // 0 where the members differ, and a block must search for its own
};

struct BatchGrid {
  std::uint32_t first_block = 0;
  std::uint32_t x = 0;
  std::uint16_t y = 0;  // CUDA allows at most 65,535 along y and z
  std::uint16_t z = 0;
};

/// The shape of a batched kernel's one parameter: a table with each member's grid and arguments.
struct BatchLayout {
  std::uint32_t table_size = 0;   // in bytes
  std::uint32_t capacity = 0;     // the most members that fit
  std::uint32_t record_size = 0;  // a multiple of every argument's alignment
  std::uint32_t grid_offset = 0;  // in a record
};

/// `alignment` is the strictest of the arguments', and at most the header's.
constexpr BatchLayout batch_layout(std::uint32_t arguments_size, std::uint32_t alignment) {
  const auto round_up = [](std::uint32_t size, std::uint32_t step) {
    return (size + step - 1) / step * step;
  };
  BatchLayout layout{.table_size = batch_table_size};
  layout.grid_offset = round_up(arguments_size, alignof(BatchGrid));
  layout.record_size = round_up(layout.grid_offset + sizeof(BatchGrid), alignment);
  layout.capacity = (batch_table_size - sizeof(BatchHeader)) / layout.record_size;
  return layout;
}

/// Fills in a table, in the caller's memory. Padding and unused records are left as they were.
class BatchTable {
 public:
  BatchTable(const BatchLayout& layout, std::span<std::byte> table)
      : layout_(layout), table_(table.data()), next_(table.data() + sizeof(BatchHeader)) {
    assert(table.size() >= layout.table_size);
  }

  /// The caller adds at most `capacity` members, each with a grid that CUDA allows.
  void add(Dim3 grid, std::span<const std::byte> arguments) {
    assert(header_.members < layout_.capacity && arguments.size() <= layout_.grid_offset);
    assert(grid.y <= UINT16_MAX && grid.z <= UINT16_MAX);
    const BatchGrid place{blocks_, grid.x, static_cast<std::uint16_t>(grid.y),
                          static_cast<std::uint16_t>(grid.z)};
    if (!arguments.empty()) std::memcpy(next_, arguments.data(), arguments.size());
    std::memcpy(next_ + layout_.grid_offset, &place, sizeof place);
    next_ += layout_.record_size;

    const std::uint32_t blocks = grid.x * grid.y * grid.z;
    header_.blocks_each = header_.members == 0 || blocks == header_.blocks_each ? blocks : 0;
    ++header_.members;
    blocks_ += blocks;
  }

  /// Returns the number of blocks to launch, along x. The caller keeps that below 2^31.
  std::uint32_t finish() {
    std::memcpy(table_, &header_, sizeof header_);
    return blocks_;
  }

 private:
  BatchHeader header_;
  BatchLayout layout_;
  std::byte* table_;
  std::byte* next_;
  std::uint32_t blocks_ = 0;
};

}  // namespace abreast::detail
