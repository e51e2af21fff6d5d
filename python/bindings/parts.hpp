#pragma once

#include "bindings/argument.hpp"

namespace abreast::python {

/// For an index of integers, slices and at most one ellipsis. Strides are in bytes.
Box box_at(nb::handle index, const Shape& shape, const Shape& strides, std::size_t element_size,
           const Place& place);

}  // namespace abreast::python
