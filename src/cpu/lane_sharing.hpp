#pragma once

#include "cpu/outline.hpp"
#include "cpu/tokens.hpp"

namespace abreast::detail::cpu {

/// Whether one lane seems to read what another writes, with no barrier between them and no `volatile` to say
/// so. It compares subscripts as text within each function. A wrong yes costs only speed.
bool lanes_may_share(const Tokens& tokens, const Outline& outline, const Reach& reach);

}  // namespace abreast::detail::cpu
