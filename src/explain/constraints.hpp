#pragma once

#include "explain/launch_order.hpp"

namespace abreast::detail::explain {

/// Finds what decided each operation's start, and links it to all that it had to wait for. The deciding edge
/// gets the delay that was measured, and the others a usual one.
void add_constraints(Model& model, const LaunchOrder& launches);

}  // namespace abreast::detail::explain
