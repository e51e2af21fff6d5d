#pragma once

#include <cstdint>

namespace abreast::detail {

/// An in-order queue of steps. On a GPU, a non-blocking stream.
using Lane = std::uint32_t;

/// Some of a device's SMs. 0 is all of them.
using Share = std::uint32_t;

/// A device's SMs in two shares. All zeros stands for no split.
struct Split {
  Share first = 0;
  Share rest = 0;
  std::uint32_t first_sms = 0;
  std::uint32_t rest_sms = 0;

  friend bool operator==(Split, Split) = default;
};

enum class Priority : std::uint8_t {
  ordinary,
  lent,  // an urgent task needs it. It goes ahead of ordinary work, but stays off reserved SMs
  urgent,
};

/// The SMs for a task, where `reserved.first` is kept for urgent work.
inline Share share_for(Priority priority, bool needs_whole_gpu, const Split& reserved) {
  if (needs_whole_gpu) return 0;
  return priority == Priority::urgent ? reserved.first : reserved.rest;
}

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
