#pragma once

#include <vector>

#include "abreast/source.hpp"

namespace abreast::detail {

/// Stand-ins for <math.h>, <cstdint>, <cub/cub.cuh> and the other headers that NVRTC lacks or cannot compile.
std::vector<Header> standard_headers();

}  // namespace abreast::detail
