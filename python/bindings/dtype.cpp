#include "bindings/dtype.hpp"

#include <nanobind/stl/string.h>

#include "front/wording.hpp"

namespace abreast::python {
namespace {

using detail::Scalar;

Import describe_dtype{"abreast._dtypes", "describe"};
PyObject* known_dtypes = nullptr;

}  // namespace

const DType& DType::of(nb::handle name) {
  if (known_dtypes == nullptr) known_dtypes = nb::dict().release().ptr();
  if (PyObject* found = PyDict_GetItemWithError(known_dtypes, name.ptr()))
    return *static_cast<const DType*>(PyLong_AsVoidPtr(found));
  if (PyErr_Occurred() != nullptr) throw nb::python_error();

  const nb::object described = describe_dtype(name);
  const nb::object numpy = described[0];
  auto* made = new DType{numpy, detail::element_named(nb::cast<std::string>(described[1]),
                                                      nb::cast<std::uint32_t>(numpy.attr("itemsize")))};
  nb::handle{known_dtypes}[name] = nb::steal(PyLong_FromVoidPtr(made));
  return *made;
}

std::optional<nb::dlpack::dtype> DType::for_dlpack() const {
  using Code = nb::dlpack::dtype_code;
  const Scalar scalar = element.scalar;
  if (scalar == Scalar::other) return std::nullopt;
  Code code = Code::Float;
  if (scalar == Scalar::boolean) code = Code::Bool;
  if (scalar >= Scalar::int8 && scalar <= Scalar::int64) code = Code::Int;
  if (scalar >= Scalar::uint8 && scalar <= Scalar::uint64) code = Code::UInt;
  if (scalar == Scalar::bfloat16) code = Code::Bfloat;
  if (scalar == Scalar::complex64 || scalar == Scalar::complex128) code = Code::Complex;
  return nb::dlpack::dtype{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * element.size), 1};
}

}  // namespace abreast::python
