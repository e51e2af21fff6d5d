#pragma once

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// For each operation that waited for its launch, finds what the host had been doing since the launch before.
/// Marks the calls on the way to a slow launch.
void blame_the_host(Model& model);

}  // namespace abreast::detail::explain
