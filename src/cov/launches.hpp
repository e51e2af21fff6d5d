#pragma once

// What the float64 and the float32 kernels are launched with.

#include <string>
#include <string_view>

#include "cov/moments.hpp"

namespace abreast::detail::cov {

/// Rows in a device's memory, as the kernels take them.
struct DeviceRows {
  /// `weights` is a Block of one column, or of none.
  DeviceRows(const Runtime& runtime, std::span<const Block> blocks, const Block& weights, Regions in);

  Array<abreast_cov::Column> columns;
  bool lies_by_rows = false;
  bool has_weights = false;
  std::string_view value_type = "Any";  // as the fused kernels name it
  Regions memory;
};

/// `source` follows arithmetic.hpp. No two sources have a kernel of the same name.
Kernel kernel_in(std::string_view source, const Runtime& runtime, const std::string& name);

/// One of kernels.cu.
Kernel::Launcher launch(const Moments& moments, const char* name, Dim3 grid, Regions reads = {},
                        Dim3 block = abreast_cov::block_threads);

inline Count groups_of(Count size, Count count) { return (count + size - 1) / size; }

/// The height of the fewest equal chunks that have at most `most` rows.
inline Count even_chunk(Count most, Count rows) { return groups_of(groups_of(most, rows), rows); }

int power_of_two_for(Count count, int least, int most);

template <class T>
Array<T> room_for(const Moments& moments, Count count) {
  return moments.runtime.empty<T>(static_cast<std::size_t>(count));
}

}  // namespace abreast::detail::cov
