#pragma once

#include <cstdint>

namespace abreast::detail {

/// An in-order queue of steps. On a GPU, a non-blocking stream.
using Lane = std::uint32_t;

/// The point on a lane where its first `count` steps have finished.
struct Mark {
  Lane lane = 0;
  std::uint64_t count = 0;

  friend bool operator==(Mark, Mark) = default;
};

}  // namespace abreast::detail
