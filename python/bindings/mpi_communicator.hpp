#pragma once

#include "abreast/detail/exchange.hpp"
#include "bindings/interpreter.hpp"

namespace abreast::python {

/// `calls` is the package's _Communicator.
std::unique_ptr<detail::halo::Communicator> communicator_over(nb::handle calls);

}  // namespace abreast::python
