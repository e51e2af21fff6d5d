#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "program/cost_model.hpp"

namespace abreast::detail {

inline constexpr float unmeasured = -1;

/// How long a kernel runs, from occasional samples. `estimate` may be read from any thread.
class Durations {
 public:
  /// In microseconds, or `unmeasured`.
  float estimate() const { return estimate_.load(std::memory_order_relaxed); }

  /// Whether to time a step of this many launches.
  bool sample_due(std::uint32_t launches);

  void add(float microseconds);
  std::uint64_t samples() const { return samples_; }

  /// Has enough steps timed, at once, to replace the estimate.
  void sample_again() { wanted_at_once_ = static_cast<std::int32_t>(recent_.size()); }

  void forget() {
    estimate_ = unmeasured;
    samples_ = 0;
  }

  std::uint64_t blocks_when_timed = 0;  // the estimate says little of a larger grid

 private:
  std::atomic<float> estimate_ = unmeasured;
  std::array<float, 3> recent_{};
  std::uint64_t samples_ = 0;
  std::int32_t wanted_at_once_ = 3;
  std::int32_t countdown_ = costs::launches_between_samples;
};

}  // namespace abreast::detail
