#pragma once

#include <memory>
#include <string>

#include "bindings/call.hpp"
#include "front/params.hpp"

namespace abreast::python {

/// Python's Param. Each value keeps the Python object that it was made from.
struct Param {
  explicit Param(nb::handle first);
  Param(const Param&) = delete;
  ~Param();

  nb::object value() const;
  void set(nb::handle next);

  static inline PyTypeObject* type = nullptr;

  std::shared_ptr<ParamState> state;
  Core* core = nullptr;  // of its arrays
  std::string layout;
  bool layout_is_fixed = false;  // a Numba kernel was recorded with this type, shape and strides
};

}  // namespace abreast::python
