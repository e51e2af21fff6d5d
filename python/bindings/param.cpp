#include "bindings/param.hpp"

#include <fmt/format.h>

#include "abreast/param.hpp"
#include "bindings/argument.hpp"
#include "bindings/module.hpp"
#include "front/wording.hpp"

namespace abreast::python {
namespace {

std::string layout_of(const Argument& value) {
  if (value.kind != Argument::Kind::array) return "a number";
  return fmt::format("shape ({}), strides ({}) and elements of {}", fmt::join(value.shape(), ", "),
                     fmt::join(value.strides(), ", "), element_name(value.operand.element));
}

}  // namespace

Param::Param(nb::handle first) { set(first); }

Param::~Param() {
  const Call call;
  state.reset();
}

nb::object Param::value() const {
  return nb::borrow(static_cast<PyObject*>(const_cast<void*>(get_param(*state).original.get())));
}

void Param::set(nb::handle next) {
  Call call;
  if (Core* own = core_among(nb::make_tuple(next))) core = own;
  const Place place{"param"};
  Argument argument;
  argument.read(call, core != nullptr ? *core : default_core(), next, place, Argument::Use::lasting);
  if (argument.kind == Argument::Kind::on_host) place.refuse("is on the host. Upload it with ab.array.");
  if (argument.kind == Argument::Kind::param || argument.operand.only_read)
    place.refuse("must be a number or an array. Wrap the Param in ab.read where it is passed.");
  argument.check_dense(place);
  std::string next_layout = layout_of(argument);
  if (layout_is_fixed && next_layout != layout) {
    throw ArgumentError(
        fmt::format("This Param was recorded for a Numba kernel, a halo or ab.part, with {}, but the new "
                    "value has {}. Record "
                    "another plan, with a new Param for it.",
                    layout, next_layout));
  }
  layout = std::move(next_layout);

  OwnedOperand owned(argument.operand);
  owned.original = keep(next);
  if (state) return state->set(std::move(owned));
  state = std::make_shared<ParamState>(std::move(owned));
}

void bind_params(nb::module_& module) {
  nb::class_<Param> param(module, "Param", nb::is_final(),
                          "A number or an array that a plan reads anew at each run.");
  Param::type = reinterpret_cast<PyTypeObject*>(param.ptr());
  param.def(nb::init<nb::handle>(), "value"_a.none())
      .def_prop_rw(
          "value", &Param::value, &Param::set, nb::for_setter(nb::arg("value").none()),
          nb::for_getter(nb::sig("def value(self, /) -> typing.Any")),
          nb::for_getter(
              "Runs that have been submitted keep the value that they had, and their tasks see it here."))
      .def("__repr__", [](const Param& self) { return nb::str("abreast.param({!r})").format(self.value()); });

  nb::class_<ReadOnly> read_only(module, "ReadOnly", nb::is_final(),
                                 "An argument that the kernel only reads.");
  ReadOnly::type = reinterpret_cast<PyTypeObject*>(read_only.ptr());
  read_only.def(nb::init<nb::object>(), "wrapped"_a.none()).def_ro("wrapped", &ReadOnly::wrapped);
}

}  // namespace abreast::python
