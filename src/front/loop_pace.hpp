#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "device/device.hpp"
#include "program/cost_model.hpp"

namespace abreast::detail {

struct Looped {
  std::size_t turns = 0;
  bool is_stopped = false;  // by its flag
};

/// Cuts a loop on the device into stretches, after each of which the host gets a turn.
class LoopPace {
 public:
  /// `loop` runs at most the turns that it is given, and waits. It gives nothing where the device cannot.
  template <class Loop>
  std::optional<Looped> run(std::size_t most_turns, const Loop& loop) {
    const auto asked = static_cast<std::uint32_t>(std::min({turns_, most_turns, std::size_t{UINT32_MAX}}));
    const auto began = std::chrono::steady_clock::now();
    const std::optional<LoopState> state = loop(asked);
    if (!state) return std::nullopt;
    const Looped looped{asked - state->turns_left, state->is_stopped != 0};
    const double room = std::chrono::duration<double>(costs::loop_away_from_host) /
                        (std::chrono::steady_clock::now() - began);
    turns_ = std::max<std::size_t>(1, static_cast<std::size_t>(static_cast<double>(looped.turns) *
                                                               std::min(room, costs::most_growth_of_a_loop)));
    return looped;
  }

 private:
  std::size_t turns_ = costs::first_turns_of_a_loop;
};

}  // namespace abreast::detail
