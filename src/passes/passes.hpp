#pragma once

#include <array>
#include <span>
#include <utility>

#include "program/program.hpp"

namespace abreast::detail {

/// A pass has no lock, clock or device. Each is the file of its name, which says what it does.
using Pass = Program(Program, const CostModel&);
Pass order, lend_urgency, split, fuse, batch, share_sms, place;

/// From the tasks as they were written, to parts that each run as a whole.
inline constexpr std::array into_parts{order, lend_urgency, split};

/// From a part or a window, to a graph's steps.
inline constexpr std::array into_a_graph{batch, share_sms, place};
inline constexpr std::array into_a_fused_graph{fuse, batch, share_sms, place};

inline Program run_passes(std::span<Pass* const> passes, Program program, const CostModel& model) {
  for (Pass* pass : passes) program = pass(std::move(program), model);
  return program;
}

}  // namespace abreast::detail
