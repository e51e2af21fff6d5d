#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "explain/replay.hpp"

namespace abreast::detail::explain {

inline constexpr double least_gain = 1.05;

/// Predicts what changes to a model's focus would gain, with no recorder running.
class Gains {
 public:
  explicit Gains(const Model& model);

  const Model& model() const { return model_; }

  /// The focus's span as it is. Nothing where the trace's times contradict each other, and then no gain is
  /// predicted either.
  std::optional<Us> span() const { return span_; }

  std::optional<double> of(const std::function<void(Scenario&)>& change) const;

 private:
  const Model& model_;
  Replay replay_;
  std::optional<Us> span_;
};

/// As the reports give it.
inline double rounded(double gain) { return std::round(gain * 100) / 100; }

}  // namespace abreast::detail::explain
