#pragma once

#include "cov/moments.hpp"

namespace abreast::detail::cov {

/// Submits a task that adds the products of centred rows to the moments' own: cuBLAS's on a GPU, and else
/// Eigen's. Throws DeviceError where cuBLAS is missing.
void submit_products(const Moments& moments, const Array<double>& centred);

}  // namespace abreast::detail::cov
