#include "bindings/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "bindings/module.hpp"

namespace abreast::python {
namespace {

// A slice with a step counts as all from its first element to its last.
void narrow(Axis& axis, nb::handle item, const Place& place) {
  if (nb::isinstance<nb::slice>(item)) {
    const auto [start, stop, step, count] =
        nb::borrow<nb::slice>(item).compute(static_cast<std::size_t>(axis.size));
    const std::int64_t last = start + (static_cast<std::int64_t>(count) - 1) * step;
    axis.first = count == 0 ? 0 : std::min<std::int64_t>(start, last);
    axis.end = count == 0 ? 0 : std::max<std::int64_t>(start, last) + 1;
    return;
  }
  if (PyIndex_Check(item.ptr()) == 0 || PyBool_Check(item.ptr()) || PySequence_Check(item.ptr()) != 0)
    place.refuse(
        fmt::format("is a part with {} in its index. Use integers and slices.", nb::repr(item).c_str()));
  const std::int64_t given = PyNumber_AsSsize_t(item.ptr(), nullptr);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (given < -axis.size || given >= axis.size)
    place.refuse(
        fmt::format("is a part at index {} of an axis of {}. Give one within it.", given, axis.size));
  axis.first = given < 0 ? given + axis.size : given;
  axis.end = axis.first + 1;
}

}  // namespace

Box box_at(nb::handle index, const Shape& shape, const Shape& strides, std::size_t element_size,
           const Place& place) {
  const nb::tuple items =
      nb::isinstance<nb::tuple>(index) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index);
  std::size_t ellipses = 0;
  for (const nb::handle item : items) ellipses += item.ptr() == Py_Ellipsis ? 1 : 0;
  if (ellipses > 1 || items.size() - ellipses > shape.size()) {
    place.refuse(
        fmt::format("is a part at {}, of an array with {} dimensions. Give at most one index for each.",
                    nb::repr(index).c_str(), shape.size()));
  }
  std::vector<Axis> axes;
  axes.reserve(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    axes.push_back({shape[axis], strides[axis], 0, shape[axis]});
  std::size_t next = 0;
  for (const nb::handle item : items) {
    if (item.ptr() == Py_Ellipsis) {
      next += shape.size() - (items.size() - 1);
    } else {
      narrow(axes[next++], item, place);
    }
  }
  return box_around(axes, element_size);
}

void bind_parts(nb::module_& module) {
  nb::class_<ArrayPart> part(module, "ArrayPart", nb::is_final(),
                             "An array, of which a task uses only a box.");
  ArrayPart::type = reinterpret_cast<PyTypeObject*>(part.ptr());
  part.def(nb::init<nb::object, nb::object>(), "whole"_a.none(), "index"_a.none())
      .def_ro("whole", &ArrayPart::whole)
      .def_ro("index", &ArrayPart::index);
}

}  // namespace abreast::python
