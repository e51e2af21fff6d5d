#pragma once

#include "abreast/detail/exchange.hpp"
#include "bindings/interpreter.hpp"

namespace abreast::python {

/// `calls` is the package's _Transport.
std::unique_ptr<detail::halo::Transport> transport_over(nb::handle calls);

}  // namespace abreast::python
