#pragma once

#include <map>
#include <set>
#include <string>

#include "trace/memory_uses.hpp"

namespace abreast::detail::profile {

/// What each kernel does with memory, by its symbol: from its PTX where nvcc left that in one of the files,
/// and else from the `const` in its parameters' types.
std::map<std::string, trace::KernelUses> uses_of_kernels(const std::set<std::string>& files,
                                                         const std::set<std::string>& kernels,
                                                         int compute_capability);

}  // namespace abreast::detail::profile
