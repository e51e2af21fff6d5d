#pragma once

#include <string>
#include <vector>

#include "ptx/module.hpp"

namespace abreast::detail::ptx {

/// Everything that a kernel may run or touch. It errs towards too much.
struct Reach {
  std::vector<const Function*> functions;  // the kernel comes first
  std::vector<const Variable*> variables;
};

/// Follows calls, addresses of functions and initialisers.
Reach reach_of(const Module& module, const Function& kernel);

/// Whether launches can pass data through a variable, or the host can set it. False for shared memory and for
/// the constant tables that compilers and CUDA's libraries make.
bool holds_state(const Variable& variable);

/// Whether CUDA's C++ libraries declare it. Their headers leave thousands of unused constants in a module.
bool is_from_library(const Variable& variable);

bool synchronises_grid(const Reach& reach);

/// "ns::weights" for _ZN2ns7weightsE, without the namespaces and tags that compilers invent.
std::string source_name(std::string_view symbol);

}  // namespace abreast::detail::ptx
