#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/array.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "bindings/progress.hpp"
#include "cov/moments.hpp"
#include "front/handles.hpp"

namespace abreast::python {
namespace {

using detail::cov::Count;
using detail::cov::Moments;

// An address, a type or None, the number of columns, and the steps between rows and between columns.
using GivenBlock = std::tuple<std::uintptr_t, nb::object, Count, Count, Count>;
using Weights = nb::ndarray<const double, nb::ndim<1>, nb::c_contig>;

void add_rows(Moments& self, Count count, const std::vector<GivenBlock>& blocks,
              const std::vector<const Array*>& arrays, const std::optional<Weights>& weights,
              nb::handle progress) {
  detail::cov::Rows rows{count};
  for (const auto& [address, dtype, columns, row_step, column_step] : blocks) {
    rows.blocks.push_back(
        {reinterpret_cast<const std::byte*>(address),
         dtype.is_none() ? detail::cov::Type::nothing : detail::cov::type_of(DType::of(dtype).element),
         columns, row_step, column_step});
  }
  for (const Array* array : arrays)
    rows.arrays.emplace_back(reinterpret(array->view, element_of<std::byte>, 1));
  if (weights) rows.weights = {weights->data(), weights->size()};
  const auto check_in = checking_in([&](double part) {
    if (!progress.is_none()) call_user(progress, nb::make_tuple(part));
  });
  Call().run_slow([&] { self.add(rows, check_in); });
}

template <class T>
Array as_python(const abreast::Array<T>& array, const char* dtype) {
  const DType& type = DType::of(nb::str(dtype));
  const View view = reinterpret(view_of(operand_of(array)), type.element, 1);
  return {view, type, {static_cast<std::int64_t>(view.size)}};
}

}  // namespace

void bind_cov(nb::module_& module) {
  nb::class_<Moments>(module, "Moments")
      .def("__init__",
           [](Moments* self, const Started& started, Count columns, bool force_kernels) {
             new (self) Moments(Call().run(
                 [&] { return Moments(Handles::runtime(*started.core), columns, force_kernels); }));
           })
      .def("check_room", &Moments::check_room, "result_bytes"_a, "goes_to_host"_a)
      .def_static("prefers_single", &Moments::prefers_single, "float64_slowdown"_a)
      .def_rw("multiplies_in_single", &Moments::multiplies_in_single)
      .def_rw("weight", &Moments::weight)
      .def("add", add_rows, "count"_a, "blocks"_a, "arrays"_a, "weights"_a.none(), "progress"_a.none(),
           nb::sig("def add(self, count: int, blocks: object, arrays: object, weights: object, progress: "
                   "object) -> None"))
      .def("merge", [](Moments& self, const Moments& other) { Call().run_slow([&] { self.merge(other); }); })
      .def("arrays",
           [](Moments& self) {
             Call().run_slow([&] { self.allocate(); });
             return std::tuple(as_python(self.means, "float64"), as_python(self.products, "float64"));
           })
      .def("result", [](Moments& self, int variables, bool is_complex, bool is_correlation, bool is_single,
                        double divisor) {
        return as_python(Call().run_slow([&] {
          return self.result({variables, is_complex, is_correlation, is_single}, divisor);
        }),
                         "uint8");
      });
}

}  // namespace abreast::python
