#pragma once

#include "explain/launch_order.hpp"

namespace abreast::detail::explain {

/// Links each call to the one before it, and to the operations that it waits for.
void add_host_waits(Model& model, const LaunchOrder& launches);

}  // namespace abreast::detail::explain
