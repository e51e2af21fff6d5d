#pragma once

#include <span>

#include "program/access.hpp"

namespace abreast::detail {

/// The bytes of a range that its combs keep.
struct Box {
  Range range;
  Combs combs{};

  bool has(std::uintptr_t address) const;

  /// It is exact for boxes of one dense array that has up to three dimensions. Else it may err towards true.
  bool may_overlap(const Box& other) const;

  friend auto operator<=>(const Box&, const Box&) = default;
};

inline Box box_of(const Access& access) { return {access.range, access.combs}; }

/// One axis of an array, and the elements [first, end) that are taken from it.
struct Axis {
  std::int64_t size = 0;
  std::int64_t stride = 0;  // in bytes
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// It covers those elements, counted from the array's lowest byte.
Box box_around(std::span<const Axis> axes, std::size_t element_size);

}  // namespace abreast::detail
