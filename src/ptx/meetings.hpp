#pragma once

#include <cstdint>

#include "ptx/module.hpp"

namespace abreast::detail::ptx {

/// Whether threads wait for each other there: it is a barrier, or an instruction of a whole warp.
bool is_meeting(const Statement& statement);

/// A meeting does not wait for threads that have ended, but it would for ones that had only gone ahead.
enum class Attendance : std::uint8_t {
  full,
  full_in_whole_rows,  // if a block has one dimension, or its x is a multiple of 32
  partial,             // some threads may skip a meeting that others wait at
};

/// For the meetings in a kernel's own body. It errs towards `partial`.
Attendance attendance_of(const Function& kernel);

}  // namespace abreast::detail::ptx
