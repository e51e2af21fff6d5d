#pragma once

#include <algorithm>
#include <string_view>

#include "explain/model.hpp"

namespace abreast::detail::explain {

struct Occupancy {
  /// The kernel's blocks over those that fit on the GPU at once. 0 where the trace does not say.
  double waves = 0;
  std::string_view limit;  // what runs out first: "threads", "registers", "shared memory" or "block slots"

  double fill() const { return std::min(waves, 1.0); }
};

/// An SM is taken to hold 2,048 threads, 65,536 registers and 32 blocks where the trace does not say.
Occupancy occupancy_of(const Operation& kernel, const trace::Gpu& gpu);

/// Sets each operation's length, head start and load. Kernels that together overfill the SMs all slow down
/// alike.
void measure_sharing(Model& model);

}  // namespace abreast::detail::explain
