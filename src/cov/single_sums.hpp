#pragma once

#include "cov/launches.hpp"

namespace abreast::detail::cov {

/// Moments whose products are made in float32, at any width. A first pass finds each column's mean, and a
/// power of two that brings its distances near 1, so that their products neither overflow nor vanish.
class SingleSums {
 public:
  SingleSums(Moments& moments, Count rows);

  Count most_rows() const { return most_rows_; }
  void add(const DeviceRows& rows, Count first_row, const Chunk& chunk);

 private:
  void survey(const DeviceRows& rows, Count first_row, const Chunk& chunk);
  Count spans_for(Count rows) const;

  Moments& moments_;
  Count count_ = moments_.columns;
  Count sms_ = moments_.runtime.device_info().sms;
  int tile_width_;
  Count surveying_blocks_;
  int panel_;
  Count pairs_;
  Count pairs_at_once_;
  Count longest_span_;
  Count most_rows_;
  Array<double> surveys_;
  Array<Mean> means_;
  Array<int> exponents_;
  Array<double> lacking_;
  Array<float> parts_;
};

}  // namespace abreast::detail::cov
