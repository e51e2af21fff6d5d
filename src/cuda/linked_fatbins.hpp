#pragma once

#include <vector>

#include "ptx/fatbin.hpp"

namespace abreast::detail::cuda {

/// Those that nvcc linked into the program or library that holds this function. They last while it is loaded.
std::vector<ptx::Fatbin> fatbins_beside(const void* function);

}  // namespace abreast::detail::cuda
