#pragma once

#include <optional>
#include <string>

#include "ptx/reach.hpp"

namespace abreast::detail::ptx {

/// Starts every name that a rewrite adds, after a % or $.
inline constexpr std::string_view batch_prefix = "abreast_batch_";

/// Why a kernel must run alone, worded to follow "it"; nothing where the rewrite understands all it reaches.
std::optional<std::string> obstacle_to_batching(const Module& module, const Reach& reach);

}  // namespace abreast::detail::ptx
