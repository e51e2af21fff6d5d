#pragma once

#include "bindings/interpreter.hpp"

namespace abreast::python {

/// What a `with` block has opened. Ctrl-C can strike between any two lines of Python, so only compiled code
/// may own one, and dropping one closes it.
class Opened {
 public:
  Opened() = default;
  virtual ~Opened() = default;
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;

  /// Called at most once. `failed` says that an exception ends the block.
  virtual void close(bool failed) = 0;

  nb::object value = nb::none();  // for `as`
};

}  // namespace abreast::python
