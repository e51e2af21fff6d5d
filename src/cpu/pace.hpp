#pragma once

#include <cstdint>

#include "cpu/outline.hpp"
#include "cpu/tokens.hpp"

namespace abreast::detail::cpu {

/// How a kernel's threads are run. Each is slower than the one before, and right for more kernels.
enum class Pace : std::uint8_t {
  loops,    // each to its end
  turns,    // each to its next barrier or warp operation
  polling,  // the same, or until it spins on an atomic function
  in_step,  // a warp's lanes together, one access to memory at a time
};

/// The fastest that the code's text shows no need to pass over.
Pace pace_of(const Tokens& tokens, const Outline& outline, const Reach& reach);

}  // namespace abreast::detail::cpu
