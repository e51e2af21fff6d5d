// It is compiled once for each set of instructions.

#include <Eigen/Core>

#include "cov/host_products.hpp"

namespace abreast::detail::cov::ABREAST_EIGEN_BUILD {

void add_products(Band band, const double* values, long long rows) {
  const Eigen::Map<const Eigen::MatrixXd> variables(values, band.last, rows);
  Eigen::Map<Eigen::MatrixXd> square(band.square, band.size, band.size);
  const Eigen::Index height = band.last - band.first;
  const auto own = variables.bottomRows(height);
  square.block(band.first, band.first, height, height).selfadjointView<Eigen::Lower>().rankUpdate(own);
  if (band.first != 0)
    square.block(band.first, 0, height, band.first).noalias() +=
        own * variables.topRows(band.first).transpose();
}

}  // namespace abreast::detail::cov::ABREAST_EIGEN_BUILD
