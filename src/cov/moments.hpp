#pragma once

#include "cov/rows.hpp"

namespace abreast::detail::cov {

/// All that a covariance needs of its rows, in a runtime's memory. Copies share that memory.
struct Moments {
  /// Of no rows. Throws OutOfMemory if they could not fit. Kernels do the work on a GPU, and
  /// with `force_kernels` on the CPU device too.
  Moments(const Runtime& on, Count column_count, bool force_kernels = false);

  /// Throws OutOfMemory if they could not fit beside such a result.
  void check_room(double result_bytes, bool goes_to_host) const;

  /// Whether such a device should make a float32 result's products in float32.
  static bool prefers_single(std::uint32_t float64_slowdown);

  /// Returns once host memory has been read. If it throws, nothing is added.
  void add(const Rows& rows, const Progress& progress);

  void merge(const Moments& other);

  /// The matrix, by rows.
  Array<std::byte> result(abreast_cov::Outcome outcome, double divisor);

  /// Gives it its arrays, as zeros, if it has none yet.
  void allocate();

  Runtime runtime;
  Count columns;
  bool uses_kernels;
  bool multiplies_in_single = false;  // only for a result in float32, and only by kernels
  double weight = 0;
  Array<Mean> means;
  Array<double> products;  // of centred values: the lower triangle of a square, by columns
};

/// Throws ArgumentError for what is not a number. A complex type gives that of its parts.
Type type_of(Element element);

}  // namespace abreast::detail::cov
