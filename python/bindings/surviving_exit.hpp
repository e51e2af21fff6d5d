#pragma once

#include <cxxabi.h>
#include <unistd.h>

namespace abreast::python {

[[noreturn]] inline void sleep_for_good() {
  for (;;) pause();
}

/// Before 3.14, Python ends a thread that wants the GIL at exit by unwinding it, which C++ frames do not
/// survive.
template <class Call>
auto surviving_exit(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    sleep_for_good();
  }
}

}  // namespace abreast::python
