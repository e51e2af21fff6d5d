#pragma once

#include <cstdint>

namespace abreast::detail {

/// An in-order queue of steps. On a GPU, a non-blocking stream.
using Lane = std::uint32_t;

/// Some of a device's SMs. 0 is all of them.
using Share = std::uint32_t;

enum class Priority : std::uint8_t {
  ordinary,
  lent,  // an urgent task needs it. It goes ahead of ordinary work, but stays off reserved SMs
  urgent,
};

struct LaneKind {
  Share share = 0;
  Priority priority = Priority::ordinary;

  friend bool operator==(LaneKind, LaneKind) = default;
};

/// The point on a lane where its first `count` steps have finished.
struct Mark {
  Lane lane = 0;
  std::uint64_t count = 0;

  friend bool operator==(Mark, Mark) = default;
};

}  // namespace abreast::detail
