#pragma once

#include "program/program.hpp"

namespace abreast::detail::gate {

/// How long the GPU would take over a program whose kernels were timed one by one.
struct Estimate {
  float in_turn_us = 0;
  float abreast_us = 0;     // if only its edges and the number of SMs held it back
  bool is_all_tiny = true;  // no kernel runs for longer than it takes to launch

  bool gains_by_overlap() const {
    return !is_all_tiny && abreast_us + costs::short_us < costs::most_steps_left * in_turn_us;
  }
};

Estimate estimate_of(const Program& program, std::uint32_t sms);

}  // namespace abreast::detail::gate
