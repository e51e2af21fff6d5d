#pragma once

#include <nanobind/ndarray.h>

#include <optional>
#include <string>

#include "abreast/detail/element.hpp"
#include "bindings/interpreter.hpp"

namespace abreast::python {

/// A type of element. Each is made once and kept for good, so its address stands for it.
struct DType {
  nb::object numpy;
  detail::Element element;

  /// From anything hashable that names one. Raises ArgumentError for a type that a kernel cannot have.
  static const DType& of(nb::handle name);

  std::optional<nb::dlpack::dtype> for_dlpack() const;
};

inline Import as_dtype{"abreast._dtypes", "as_dtype"};

}  // namespace abreast::python
