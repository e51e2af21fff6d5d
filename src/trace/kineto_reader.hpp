#pragma once

#include "trace/json_framer.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// Reads the Chrome trace JSON that PyTorch's profiler writes, or its bare array of events.
Trace read_kineto(JsonFramer& json);

}  // namespace abreast::detail::trace
