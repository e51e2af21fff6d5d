#pragma once

// Moments by kernels. These only submit tasks.

#include <array>
#include <optional>

#include "cov/moments.hpp"

namespace abreast::detail::cov {

/// Rows in a device's memory, as the kernels take them.
struct DeviceRows {
  /// `weights` is a Block of one column, or of none.
  DeviceRows(const Runtime& runtime, std::span<const Block> blocks, const Block& weights, Count first_row,
             Regions in);

  Array<abreast_cov::Column> columns;
  bool lies_by_rows = false;
  bool has_weights = false;
  Regions memory;
};

class DeviceSums {
 public:
  DeviceSums(Moments& moments, Count rows);

  /// The most rows that `add` takes.
  Count most_rows() const { return most_rows_; }

  /// `rows` begins at the chunk's first row.
  void add(const DeviceRows& rows, const Chunk& chunk);
  void add_in_place(const Rows& rows);

 private:
  Count tiles_in(Count rows) const {
    return (rows * width_ + abreast_cov::tile_values - 1) / abreast_cov::tile_values;
  }
  void find_means(const DeviceRows& rows, const Chunk& chunk, int every);
  void add_few(const DeviceRows& rows, const Chunk& chunk);
  void add_many(const DeviceRows& rows, const Chunk& chunk);

  Moments& moments_;
  Count count_ = moments_.columns;
  int width_;
  Count panels_ = (count_ + width_ - 1) / width_;
  Count most_rows_;
  Count summing_blocks_;
  Count multiplying_blocks_;
  Array<double> sums_;
  Array<Mean> near_;
  // For few columns.
  Array<double> parts_;
  std::optional<Moments> of_chunk_;
  // For many. One is filled while the other is multiplied.
  std::array<Array<double>, 2> centred_;
};

void merge_on_device(Moments& moments, const Moments& other);
void write_on_device(const Array<std::byte>& out, const Moments& moments, abreast_cov::Outcome outcome,
                     double divisor);

}  // namespace abreast::detail::cov
