#pragma once

#include <cuda.h>

#include <string_view>

#include "calls/kinds.hpp"

namespace abreast::detail::gate {

/// What a stub stands for.
struct Route {
  std::string_view name;  // without its version
  calls::Function function;
  void* real = nullptr;
  void* handler = nullptr;  // ours, with the real one's parameters, for the few whose arguments matter
};

/// The one that this thread has just come by. A handler reads it first.
const Route& route_taken();

/// For a call that cannot be held. Unless it succeeds, the program is to get its result in place of the
/// call's.
CUresult prepare_for(const Route& route, void* first_argument);

/// A stub that stands for a function which was looked up. `symbol` is what the driver exports it as, or else
/// its name with a suffix that no handler has.
void* stub_for(std::string_view symbol, void* real);

/// Null for most.
void* handler_for(std::string_view symbol);

}  // namespace abreast::detail::gate
