#pragma once

// Moments by kernels. These only submit tasks.

#include <array>
#include <optional>

#include "cov/launches.hpp"
#include "cov/single_sums.hpp"

namespace abreast::detail::cov {

class DeviceSums {
 public:
  DeviceSums(Moments& moments, Count rows);

  /// The most rows that `add` takes.
  Count most_rows() const { return most_rows_; }

  /// The chunk begins at that row of `rows`.
  void add(const DeviceRows& rows, Count first_row, const Chunk& chunk);
  void add_in_place(const Rows& rows);

 private:
  // How the fused kernel divides the work.
  struct Panels {
    Panels(Count columns, Count sms);

    int width;
    int folds;
    Count pairs;
    Count tile_rows;
    Count most_spans;
    Count longest_span;
  };

  Dim3 grid_of_tiles(Count rows) const;
  void find_means(const DeviceRows& rows, Count first_row, const Chunk& chunk, int every);
  void add_few(const DeviceRows& rows, Count first_row, const Chunk& chunk);
  void add_many(const DeviceRows& rows, Count first_row, const Chunk& chunk);

  Moments& moments_;
  Count count_ = moments_.columns;
  int tile_width_;
  Count most_rows_ = 0;
  Count summing_blocks_ = 0;
  Array<double> sums_;
  Array<Mean> near_;
  // For few columns.
  std::optional<Panels> panels_;
  Array<double> parts_;
  std::optional<Moments> of_chunk_;
  // For many. One is filled while the other is multiplied.
  std::array<Array<double>, 2> centred_;
  // In place of all those, for products in float32.
  std::optional<SingleSums> single_;
};

void merge_on_device(Moments& moments, const Moments& other);
void write_on_device(const Array<std::byte>& out, const Moments& moments, abreast_cov::Outcome outcome,
                     double divisor);

}  // namespace abreast::detail::cov
