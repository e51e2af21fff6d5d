#pragma once

#include "trace/spool_reader.hpp"

namespace abreast::detail::profile {

/// For each stack, its innermost frame in the user's own code: "solver.cu:41 in step", or "step in solver"
/// where there are no lines. It is empty where there is no such symbol.
std::vector<std::string> locate_in_program(std::span<const trace::Stack> stacks,
                                           const std::set<std::string>& kernels);

/// The programs and libraries in these stacks, but for the system's and the GPU's own.
std::set<std::string> users_files_in(std::span<const trace::Stack> stacks);

}  // namespace abreast::detail::profile
