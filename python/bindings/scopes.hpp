#pragma once

#include "bindings/interpreter.hpp"
#include "front/core.hpp"

namespace abreast::python {

/// Sets the scope's hold, recording and urgency from the `with` blocks that are open in this Python context.
void apply_open_scopes(detail::Scope& scope);

}  // namespace abreast::python
