#pragma once

#include "abreast/host_task.hpp"
#include "bindings/call.hpp"

namespace abreast::python {

/// A runtime that has started, which the package's Runtime wraps.
struct Started {
  Core* core = nullptr;
};

struct PythonQueue {
  Queue queue;
};

}  // namespace abreast::python
