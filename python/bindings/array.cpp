#include "bindings/array.hpp"

#include <fmt/format.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <vector>

#include "abreast/array.hpp"
#include "bindings/module.hpp"

namespace abreast::python {
namespace {

Import to_numpy{"abreast._arrays", "to_numpy"};
Import to_requested_numpy{"abreast._arrays", "to_requested_numpy"};
Import assign{"abreast._arrays", "assign"};
Import new_shape{"abreast._arrays", "new_shape"};
Import to_dlpack{"abreast._exports", "to_dlpack"};
Import to_jax{"abreast._exports", "to_jax"};
Import truth_of{"abreast._elements", "truth_of"};
Import converted{"abreast._elements", "converted"};
Import compared{"abreast._elements", "compared"};

[[noreturn]] void refuse_index(nb::handle index) {
  throw ArgumentError(
      fmt::format("An abreast array is contiguous, so it cannot be indexed with {}. Use integers, then at "
                  "most one slice with "
                  "step 1; or view it in another library, as with cupy.asarray.",
                  nb::repr(index).c_str()));
}

// Narrows the first dimension by a slice, or drops it by an integer.
void index_first(Array& array, nb::handle item, nb::handle whole_index) {
  if (array.shape.empty()) throw nb::index_error("There are more indices than the array has dimensions.");
  const std::int64_t length = array.shape.front();
  const std::size_t row = length == 0 ? 0 : array.view.size / static_cast<std::size_t>(length);
  std::size_t first = 0;
  std::size_t rows = 1;
  if (PySlice_Check(item.ptr())) {
    const auto [start, stop, step, count] =
        nb::borrow<nb::slice>(item).compute(static_cast<std::size_t>(length));
    if (step != 1) refuse_index(whole_index);
    first = static_cast<std::size_t>(start);
    rows = count;
    array.shape.front() = static_cast<std::int64_t>(rows);
  } else {
    if (PyIndex_Check(item.ptr()) == 0 || PyBool_Check(item.ptr())) refuse_index(whole_index);
    const Py_ssize_t given = PyNumber_AsSsize_t(item.ptr(), PyExc_IndexError);
    if (given == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    if (given < -length || given >= length)
      throw nb::index_error(
          fmt::format("The index {} is out of range for a dimension of {}.", given, length).c_str());
    first = static_cast<std::size_t>(given < 0 ? given + length : given);
    array.shape.erase(array.shape.begin());
  }
  array.view = slice(array.view, first * row, (first + rows) * row);
}

bool takes_all(nb::handle item) {
  if (item.is(nb::ellipsis())) return true;
  if (!PySlice_Check(item.ptr())) return false;
  const auto* range = reinterpret_cast<PySliceObject*>(item.ptr());
  return range->start == Py_None && range->stop == Py_None && range->step == Py_None;
}

Array part_of(const Array& array, nb::handle index) {
  Array part(array.view, *array.dtype, array.shape, array.read_only);
  if (!PyTuple_Check(index.ptr())) {
    if (!index.is(nb::ellipsis())) index_first(part, index, index);
    return part;
  }
  bool sliced = false;
  for (const nb::handle item : nb::borrow<nb::tuple>(index)) {
    if (sliced && !takes_all(item)) refuse_index(index);
    if (!sliced && !item.is(nb::ellipsis())) index_first(part, item, index);
    sliced = sliced || PySlice_Check(item.ptr()) || item.is(nb::ellipsis());
  }
  return part;
}

Array reshaped(const Array& array, const nb::args& given) {
  Shape shape;
  read_sizes(new_shape(given, array.view.size), shape);
  return {array.view, *array.dtype, std::move(shape), array.read_only};
}

Array viewed_as(const Array& array, nb::handle name) {
  const DType& dtype = DType::of(as_dtype(name));
  Shape shape = array.shape;
  const std::int64_t row_bytes = (shape.empty() ? 1 : shape.back()) * array.view.element.size;
  if (row_bytes % dtype.element.size != 0 || (shape.empty() && row_bytes != dtype.element.size)) {
    throw ArgumentError(fmt::format(
        "view: the last dimension has {} bytes, which do not make elements of {}. Slice or reshape it first.",
        row_bytes, dtype.element.size));
  }
  if (!shape.empty()) shape.back() = row_bytes / dtype.element.size;
  const auto alignment = nb::cast<std::size_t>(dtype.numpy.attr("alignment"));
  return {reinterpret(array.view, dtype.element, alignment), dtype, std::move(shape), array.read_only};
}

nb::dict cuda_array_interface(const Array& array) {
  if (!array.core().info().is_gpu)
    throw nb::attribute_error(
        "An array on the CPU device has no __cuda_array_interface__. Use numpy() or DLPack.");
  Call call;
  const Ready ready = call.run([&] { return export_array(array.view, {}); });
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = as_tuple(array.shape);
  interface["strides"] = nb::none();
  interface["typestr"] = array.dtype->numpy.attr("str");
  interface["descr"] = array.dtype->numpy.attr("descr");
  interface["data"] = nb::make_tuple(
      array.view.size == 0 ? 0 : reinterpret_cast<std::uintptr_t>(array.view.data), array.read_only);
  interface["stream"] =
      ready == Ready::on_the_default_stream && call.scope().running == nullptr ? nb::cast(1) : nb::none();
  return interface;
}

std::pair<int, int> dlpack_device(const Array& array) {
  if (!array.core().info().is_gpu) return {nb::device::cpu::value, 0};
  if (is_pinned(array.view)) return {nb::device::cuda_host::value, 0};
  return {nb::device::cuda::value, ordinal_of(array.core().info())};
}

nb::object dlpack_tensor(nb::pointer_and_handle<Array> self, std::optional<std::uintptr_t> stream,
                         bool ignores_streams) {
  const Array& array = *self.p;
  const auto dtype = array.dtype->for_dlpack();
  if (!dtype)
    throw nb::buffer_error("DLPack has no type for these elements. View the array as numbers first.");
  Call call;
  call.run([&] {
    export_array(array.view,
                 {stream ? std::optional(stream_numbered(*stream)) : std::nullopt, ignores_streams});
    if (is_pinned(array.view) && call.scope().running == nullptr) wait_for(array.view);
  });
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  const auto device = dlpack_device(array);
  const auto make = [&]<class... Marks>() -> nb::object {
    return nb::ndarray<nb::array_api, Marks...>(array.view.data, shape.size(), shape.data(), self.h, nullptr,
                                                *dtype, device.first, device.second)
        .cast();
  };
  return array.read_only ? make.template operator()<nb::ro>() : make.template operator()<>();
}

std::string describe(const Array& array) {
  return fmt::format("<abreast.Array of {} {}, {}on {}>", nb::repr(as_tuple(array.shape)).c_str(),
                     nb::str(array.dtype->numpy).c_str(), is_pinned(array.view) ? "pinned, " : "",
                     array.core().info().id);
}

void bind_properties(nb::class_<Array>& array) {
  array
      .def_prop_ro(
          "shape", [](const Array& self) { return as_tuple(self.shape); },
          nb::sig("def shape(self, /) -> tuple[int, ...]"))
      .def_prop_ro(
          "dtype", [](const Array& self) { return self.dtype->numpy; },
          nb::sig("def dtype(self, /) -> np.dtype[typing.Any]"))
      .def_prop_ro("ndim", [](const Array& self) { return self.shape.size(); })
      .def_prop_ro("size", [](const Array& self) { return self.view.size; })
      .def_prop_ro("nbytes", [](const Array& self) { return self.view.bytes(); })
      .def_prop_ro("is_pinned", [](const Array& self) { return is_pinned(self.view); })
      .def_prop_ro(
          "device", [](const Array& self) { return self.core().info().id; }, R"("cuda:0" or "cpu".)")
      .def_prop_ro(
          "ptr", [](const Array& self) { return reinterpret_cast<std::uintptr_t>(self.view.data); },
          "The bare address, for a struct or a table of pointers. Taking it orders nothing.")
      .def("__len__",
           [](const Array& self) {
             if (self.shape.empty()) throw nb::type_error("An array with no dimensions has no length.");
             return self.shape.front();
           })
      .def("__repr__", describe);
}

void bind_exports(nb::class_<Array>& array) {
  array
      .def(
          "numpy", [](nb::handle self) { return to_numpy(self); },
          nb::sig("def numpy(self) -> NDArray[typing.Any]"),
          "Waits for the tasks that write this array, and copies it out.\n\n"
          "A pinned array gives a view of its own memory instead, once no task uses it.")
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            return to_requested_numpy(self, dtype, copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                  "NDArray[typing.Any]"))
      .def_prop_ro("__cuda_array_interface__", cuda_array_interface,
                   nb::sig("def __cuda_array_interface__(self, /) -> dict[str, typing.Any]"))
      .def(
          "__dlpack__",
          [](nb::handle self, nb::handle stream, nb::handle version, nb::handle device, nb::handle copy) {
            return to_dlpack(self, stream, version, device, copy);
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(), "dl_device"_a = nb::none(),
          "copy"_a = nb::none())
      .def(
          "__jax_array__", [](nb::handle self) { return to_jax(self); },
          nb::sig("def __jax_array__(self) -> typing.Any"))
      .def(
          "__dlpack_device__",
          [](const Array& self) {
            const auto [kind, ordinal] = dlpack_device(self);
            return nb::make_tuple(kind, ordinal);
          },
          nb::sig("def __dlpack_device__(self) -> tuple[int, int]"));
}

template <class Number>
void bind_conversion(nb::class_<Array>& array, const char* method, const char* kind) {
  array.def(method, [kind](nb::handle self) { return nb::cast<Number>(converted(self, kind)); });
}

void bind_as_number(nb::class_<Array>& array) {
  array.def("__bool__", [](nb::handle self) { return nb::cast<bool>(truth_of(self)); })
      .def("__hash__", [](nb::handle self) { return PyBaseObject_Type.tp_hash(self.ptr()); });
  bind_conversion<nb::int_>(array, "__int__", "int");
  bind_conversion<nb::int_>(array, "__index__", "index");
  bind_conversion<double>(array, "__float__", "float");
  bind_conversion<std::complex<double>>(array, "__complex__", "complex");
  for (const char* method : {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}) {
    array.def(
        method, [method](nb::handle self, nb::handle other) { return compared(self, other, method); },
        nb::arg().none(), nb::sig(fmt::format("def {}(self, other: object, /) -> bool", method).c_str()));
  }
}

}  // namespace

Array::~Array() {
  if (view.storage.use_count() != 1) return;
  const Call call;
  view.storage.reset();
}

void read_sizes(nb::handle tuple, Shape& sizes) {
  if (!PyTuple_Check(tuple.ptr())) return read_sizes(nb::tuple(tuple), sizes);
  for (const nb::handle item : nb::borrow<nb::tuple>(tuple)) {
    const Py_ssize_t size = PyNumber_AsSsize_t(item.ptr(), nullptr);
    if (size == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    sizes.push_back(size);
  }
}

std::size_t count_of(const Shape& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }))
    throw ArgumentError(fmt::format("The shape ({}) has a negative size.", fmt::join(shape, ", ")));
  if (std::ranges::count(shape, 0) != 0) return 0;
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count))
      throw OutOfMemory(
          fmt::format("The shape ({}) has more elements than any machine can hold.", fmt::join(shape, ", ")));
  }
  return static_cast<std::size_t>(count);
}

nb::tuple as_tuple(const Shape& shape) {
  nb::list sizes;
  for (const std::int64_t size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

void bind_arrays(nb::module_& module) {
  nb::class_<Array> array(
      module, "Array", nb::is_final(), nb::is_weak_referenceable(),
      "A contiguous array in device or pinned memory.\n\n"
      "Its parts share the memory, which is freed once the last of them is gone and its "
      "tasks have finished.\n"
      "It has no arithmetic: CuPy, PyTorch and Numba take it without a copy. One of a single\n"
      "element converts to a number, and compares with one, as that element.");
  Array::type = reinterpret_cast<PyTypeObject*>(array.ptr());
  bind_properties(array);
  bind_exports(array);
  bind_as_number(array);
  array
      .def("__getitem__", part_of, nb::arg().none(),
           "A part, by integers and then one slice. Tasks on disjoint parts run side by side.")
      .def(
          "__setitem__",
          [](const Array& self, nb::handle index, nb::handle values) {
            assign(part_of(self, index), values);
          },
          nb::arg().none(), nb::arg().none(),
          "Copies into a part. Values on the host are converted and broadcast, as in NumPy.")
      .def("reshape", reshaped, nb::sig("def reshape(self, *shape: int | typing.Sequence[int]) -> Array"),
           "The same memory in another shape. One size may be -1.")
      .def("view", viewed_as, nb::sig("def view(self, dtype: DTypeLike, /) -> Array"),
           "The same bytes as another type.");

  module.def(
      "dlpack_tensor", dlpack_tensor, "array"_a, "stream"_a.none(), "ignores_streams"_a,
      nb::sig("def dlpack_tensor(array: Array, stream: int | None, ignores_streams: bool) -> typing.Any"));
}

}  // namespace abreast::python
