#pragma once

#include <span>
#include <string>
#include <string_view>

#include "program/fusion.hpp"

namespace abreast::detail::ptx {

/// It names each stage and its block, for a profiler's sake: abreast_fused$scale$64x1x1$add$32x1x1.
std::string symbol_of(const Fusion& fusion);

/// `texts` has the PTX of each stage's module. The table of links has each stage's variables in turn.
std::string rewrite_for_fusion(const Fusion& fusion, std::span<const std::string_view> texts);

}  // namespace abreast::detail::ptx
