#pragma once

#include <optional>

#include "program/effects.hpp"
#include "ptx/reach.hpp"

namespace abreast::detail::ptx {

/// Of the kernel that `reach` starts from. Nothing for one that no GPU could run.
std::optional<Effects> effects_of(const Module& module, const Reach& reach);

}  // namespace abreast::detail::ptx
