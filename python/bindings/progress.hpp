#pragma once

#include <chrono>
#include <functional>

#include "bindings/interpreter.hpp"

namespace abreast::python {

/// For long work that has let go of the GIL: answers Ctrl-C, and calls `show` with the GIL and the part done.
/// A busy thread keeps the GIL for 5 ms, so it does that only every 50 ms, and at the end.
inline std::function<void(double)> checking_in(std::function<void(double)> show) {
  using Clock = std::chrono::steady_clock;
  return [show = std::move(show), next = Clock::now()](double part) mutable {
    if (Clock::now() < next && part < 1) return;
    next = Clock::now() + std::chrono::milliseconds(50);
    const Gil gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    show(part);
  };
}

}  // namespace abreast::python
