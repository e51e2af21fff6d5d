#pragma once

#include "ptx/reach.hpp"

namespace abreast::detail::ptx {

/// What would show, apart from its effects on memory, if a kernel were moved or assembled again.
struct Conduct {
  /// It prints, or may wait for or signal to something that runs at the same time.
  bool communicates = false;
  /// The assembler is free to merge one of its products into a sum, which changes the last bit.
  bool leaves_rounding_open = false;
  /// It subtracts on the way to an address, so a pointer that it is given may be the end of an array.
  bool steps_back = false;
};

/// It errs towards true.
Conduct conduct_of(const Reach& reach);

}  // namespace abreast::detail::ptx
