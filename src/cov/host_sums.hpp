#pragma once

// Moments on the CPU device, with no kernels. Their memory is the host's, and no task is using it.

#include "cov/moments.hpp"

namespace abreast::detail::cov {

/// `moments` is of no rows so far.
void add_on_host(Moments& moments, const Rows& rows, const Progress& progress);
void merge_on_host(Moments& moments, const Moments& other);
void write_on_host(void* out, const Moments& moments, abreast_cov::Outcome outcome, double divisor);

}  // namespace abreast::detail::cov
