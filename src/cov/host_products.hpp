#pragma once

namespace abreast::detail::cov {

/// The lines from `first` up to `last` of a lower triangle, which is in a square of side `size` and kept by
/// columns.
struct Band {
  double* square;
  long long size;
  long long first;
  long long last;
};

/// Adds the products of `rows`, each of which has `band.last` values, with the best instructions that this
/// CPU has.
void add_products(Band band, const double* values, long long rows);

namespace plain {
void add_products(Band band, const double* values, long long rows);
}
namespace avx2 {
void add_products(Band band, const double* values, long long rows);
}

}  // namespace abreast::detail::cov
