#pragma once

#include "cov/moments.hpp"

namespace abreast::detail::cov {

/// Adds rows in ordinary memory, a chunk at a time, so that packing, uploading and kernels all overlap.
void stream_through_device(Moments& moments, const Rows& rows, const Progress& progress);

}  // namespace abreast::detail::cov
