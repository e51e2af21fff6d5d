#pragma once

#include "program/kernel.hpp"
#include "ptx/reach.hpp"

namespace abreast::detail::ptx {

/// For a kernel that can be batched. It leaves the assembler's options empty.
Fusability fusability_of(const Reach& reach);

}  // namespace abreast::detail::ptx
