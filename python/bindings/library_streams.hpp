#pragma once

#include "bindings/interpreter.hpp"
#include "runtime/scope.hpp"

namespace abreast::python {

struct CurrentStream {
  detail::LibraryStream named;
  nb::object owner;  // null where its library never destroys it
};

/// The streams that GPU libraries have current on this thread, but for default ones. It needs the GIL. Every
/// launch asks, so it calls the libraries' own compiled functions.
boost::container::small_vector<CurrentStream, 3> current_streams(const detail::Core& core);

/// How many libraries were asked.
std::size_t stream_libraries(const detail::Core& core);

}  // namespace abreast::python
