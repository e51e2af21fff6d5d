#pragma once

#include "bindings/interpreter.hpp"
#include "front/core.hpp"

namespace abreast::python {

/// Adds the streams that GPU libraries have current on this thread, and to `owners` what keeps them from
/// being destroyed. It tells the device whether those libraries may have blocking streams. It needs the GIL.
void read_library_streams(detail::Device& device, detail::LibraryStreams& streams,
                          nb::list* owners = nullptr);

}  // namespace abreast::python
