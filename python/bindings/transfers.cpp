#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/argument.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "bindings/param.hpp"

namespace abreast::python {
namespace {

// The bytes of a C-contiguous NumPy array.
class HostBuffer {
 public:
  HostBuffer(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, flags) != 0) throw nb::python_error();
  }
  ~HostBuffer() { PyBuffer_Release(&buffer_); }
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;

  void* data() const { return buffer_.buf; }
  std::size_t count(Element element) const { return static_cast<std::size_t>(buffer_.len) / element.size; }

 private:
  Py_buffer buffer_{};
};

// An Array or a Param, which the package has checked.
Operand operand_from(nb::handle array) {
  if (Py_TYPE(array.ptr()) == Param::type)
    return {.kind = Operand::Kind::param, .data = nb::inst_ptr<Param>(array)->state.get()};
  return nb::cast<const Array&>(array).operand();
}

// Nothing for what is not an array in a device's memory.
std::optional<Array> borrowed(const Started* device, nb::handle object, std::string_view task,
                              std::uint16_t index, bool any_layout) {
  Call call;
  const Place place{task, {Via::Kind::argument, index}};
  if (Py_TYPE(object.ptr()) == ArrayPart::type) place.refuse(ArrayPart::misplaced);
  Argument argument;
  argument.read(call, choose_core(device != nullptr ? device->core : nullptr), object, place,
                call.scope().recording != nullptr ? Argument::Use::lasting : Argument::Use::as_array);
  if (argument.kind != Argument::Kind::array) return std::nullopt;
  const View& view = view_of(argument.operand);
  const DType& bytes = DType::of(nb::str("uint8"));
  if (any_layout)
    return Array(reinterpret(view, bytes.element, 1), bytes, {static_cast<std::int64_t>(view.bytes())});
  if (!argument.is_c_contiguous()) {
    place.refuse(
        "is a strided or transposed view, and an abreast array is C-contiguous. Make it so first, as with "
        "cupy.ascontiguousarray(x) or x.contiguous().");
  }
  return Array(view, argument.dtype != nullptr ? *argument.dtype : bytes, argument.shape(),
               argument.operand.to_const);
}

Task upload_from(nb::handle to, const Array& now, nb::handle from) {
  const HostBuffer source(from, PyBUF_SIMPLE);
  const Operand destination = operand_from(to);
  if (now.read_only) throw ArgumentError("copy: the destination is read-only. Use a copy of it.");
  const Element element = now.view.element;
  return Call().run([&] { return upload(destination, element, {source.data(), source.count(element)}); });
}

void download_into(nb::handle to, const Array& from) {
  const HostBuffer destination(to, PyBUF_WRITABLE);
  Call().run([&] { download(destination.data(), destination.count(from.view.element), from.view); });
}

// What the package's reader for DLPack needs: the address, shape, strides in bytes, type and owner.
nb::tuple read_dlpack(nb::handle capsule) {
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> tensor;
  const bool read_only = !nb::try_cast(capsule, writable, false);
  tensor = read_only ? nb::cast<nb::ndarray<nb::ro>>(capsule, false) : nb::ndarray<nb::ro>(writable);
  Shape shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  Shape strides(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  for (std::int64_t& stride : strides) stride *= static_cast<std::int64_t>(tensor.itemsize());
  const nb::capsule owner(new nb::ndarray<nb::ro>(tensor),
                          [](void* done) noexcept { delete static_cast<nb::ndarray<nb::ro>*>(done); });
  const nb::dlpack::dtype type = tensor.dtype();
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(tensor.data()), as_tuple(shape), as_tuple(strides),
                        nb::make_tuple(type.code, type.bits, type.lanes), read_only, owner);
}

}  // namespace

void bind_transfers(nb::module_& module) {
  module.def("borrow", borrowed, "device"_a.none(), "object"_a.none(), "task"_a, "index"_a,
             "any_layout"_a = false);
  module.def("take_over", [](const Array& array) { Call().run([&] { take_over(array.view); }); });
  module.def("upload", upload_from, "to"_a, "now"_a, "source"_a);
  module.def("download", download_into, "to"_a, "source"_a);
  module.def("copy", [](nb::handle to, nb::handle from) {
    const std::array operands{operand_from(to), operand_from(from)};
    return Call().run([&] { return detail::copy(operands[0], operands[1]); });
  });
  module.def("zero", [](nb::handle array) {
    const Operand operand = operand_from(array);
    return Call().run([&] { return detail::zero(operand); });
  });
  module.def("finish_array", [](const Array& array) { Call().run([&] { finish(array.view); }); });
  module.def("wait_for_array", [](const Array& array) { Call().run([&] { wait_for(array.view); }); });
  module.def("read_dlpack", read_dlpack,
             nb::sig("def read_dlpack(capsule: object, /) -> tuple[typing.Any, ...]"));
}

}  // namespace abreast::python
