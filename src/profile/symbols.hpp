#pragma once

#include "trace/spool_reader.hpp"

namespace abreast::detail::profile {

/// For each stack, its innermost frame in the user's own code: "solver.cu:41 in step", or "step in solver"
/// where there are no lines. It is empty where there is no such symbol.
std::vector<std::string> locate_in_program(std::span<const trace::Stack> stacks,
                                           const std::set<std::string>& kernels);

}  // namespace abreast::detail::profile
