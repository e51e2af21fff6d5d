#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "abreast/runtime.hpp"
#include "cov/arithmetic.hpp"

namespace abreast::detail::cov {

using abreast_cov::Count;
using abreast_cov::Mean;
using abreast_cov::Type;

/// Some columns of one real type. Steps are in bytes, and may be 0 or negative.
struct Block {
  const std::byte* data = nullptr;
  Type type = Type::nothing;
  Count columns = 0;
  Count row_step = 0;
  Count column_step = 0;

  Count value_bytes() const {
    Count bytes = 0;
    if (type != Type::nothing) abreast_cov::with_type(type, [&](auto value) { bytes = sizeof value; });
    return bytes;
  }
  bool lies_by_rows() const { return columns > 1 && std::abs(column_step) <= std::abs(row_step); }
};

/// Observations, a row each. Their blocks lie side by side.
struct Rows {
  Count count = 0;
  std::vector<Block> blocks{};
  /// The arrays that the blocks are in. With none, they are in ordinary host memory.
  std::vector<Array<std::byte>> arrays{};
  std::span<const double> weights{};  // on the host; none for 1 each

  Count columns() const {
    return std::accumulate(blocks.begin(), blocks.end(), Count{0},
                           [](Count sum, const Block& block) { return sum + block.columns; });
  }
};

/// Consecutive rows that are worked on together.
struct Chunk {
  Chunk(const Rows& rows, Count from, Count most)
      : first(from), count(std::min(most, rows.count - from)), weight(static_cast<double>(count)) {
    if (rows.weights.empty()) return;
    const auto own = rows.weights.subspan(static_cast<std::size_t>(first), static_cast<std::size_t>(count));
    weight = static_cast<double>(std::accumulate(own.begin(), own.end(), 0.0L));
    anchor = std::ranges::max_element(own) - own.begin();
  }

  Count first;
  Count count;
  double weight;
  /// Means are measured from this one of its rows. One with no weight might hold anything.
  Count anchor = 0;
};

/// Called on the caller's thread, with the part done. It may throw to stop the work.
using Progress = std::function<void(double)>;

}  // namespace abreast::detail::cov
