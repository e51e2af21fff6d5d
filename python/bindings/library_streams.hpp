#pragma once

#include "bindings/interpreter.hpp"
#include "runtime/scope.hpp"

namespace abreast::python {

/// Adds the streams that GPU libraries have current on this thread, but for default ones, and to `owners`
/// what keeps them from being destroyed. Returns whether some library is on a default stream. It needs the
/// GIL.
bool read_current_streams(int ordinal, detail::LibraryStreams& streams, nb::list* owners = nullptr);

/// Tells the device what the libraries that `read_current_streams` last found may have.
void note_blocking_streams(detail::Device& device);

}  // namespace abreast::python
