#pragma once

#include <string>

#include "compile/batch_table.hpp"
#include "ptx/reach.hpp"

namespace abreast::detail::ptx {

BatchLayout layout_for(const Function& kernel);

/// The PTX of a kernel's twin, under the kernel's own name. obstacle_to_batching must have found nothing.
std::string rewrite_for_batching(const Module& module, const Reach& reach, const BatchLayout& layout);

}  // namespace abreast::detail::ptx
