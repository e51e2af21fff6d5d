#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>

#include "bindings/call.hpp"
#include "bindings/dtype.hpp"
#include "front/sharing.hpp"

namespace abreast::python {

using Shape = boost::container::small_vector<std::int64_t, 4>;

/// Python's Array: C-contiguous, with any number of dimensions. It exists only under the GIL.
struct Array {
  Array(View elements, const DType& kind, Shape sizes, bool only_read = false)
      : view(std::move(elements)), dtype(&kind), shape(std::move(sizes)), read_only(only_read) {}
  Array(Array&&) = default;
  ~Array();

  Core& core() const { return view.storage->core; }
  Operand operand() const {
    return {.kind = Operand::Kind::array, .to_const = read_only, .element = view.element, .data = &view};
  }

  static inline PyTypeObject* type = nullptr;

  View view;
  const DType* dtype;
  Shape shape;
  bool read_only;
};

/// From a tuple of integers.
void read_sizes(nb::handle tuple, Shape& sizes);

/// Throws OutOfMemory if the product overflows.
std::size_t count_of(const Shape& shape);

nb::tuple as_tuple(const Shape& shape);

}  // namespace abreast::python
