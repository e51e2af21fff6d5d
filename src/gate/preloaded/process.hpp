#pragma once

// This process's gate, and its way to the real driver.

#include "gate/gate.hpp"
#include "system/gate_interface.hpp"

namespace abreast::detail::gate {

using LookUp = void* (*)(void*, const char*);
LookUp real_dlsym();

/// The next definition after ours, which is the driver's or another preloaded library's. Null where there is
/// none.
void* real_function(const char* name);

bool is_in_the_driver(const void* address);

/// Made at the first call to the driver, and again in a forked child. Null where the driver is too old.
Gate* this_gate();

/// What this thread has asked for through the GateInterface. The library is always loaded at the start, so
/// these need no look-up.
struct ThreadsWishes {
  GateObserver* observer = nullptr;
  bool is_urgent = false;
  CUresult next_launch = CUDA_SUCCESS;
};
__attribute__((tls_model("initial-exec"))) inline thread_local constinit ThreadsWishes wishes;

}  // namespace abreast::detail::gate
