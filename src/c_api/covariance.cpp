#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "c_api/operands.hpp"
#include "cov/moments.hpp"

namespace abreast::detail::c {
namespace {

using cov::Count;

void check_matrix(const View& values, const abreast_cov_options& shape) {
  if (shape.variables == 0 || shape.variables > INT_MAX / 2)
    throw ArgumentError(
        fmt::format("cov: there cannot be {} variables. Give at least one.", shape.variables));
  if (values.size % shape.variables != 0 || values.size / shape.variables != shape.observations) {
    throw ArgumentError(
        fmt::format("cov: {} values are not {} observations of {} variables. Check the shape.", values.size,
                    shape.observations, shape.variables));
  }
}

View covariance_of(const Caller& caller, const View& values, const abreast_cov_options& shape) {
  check_matrix(values, shape);
  const auto variables = static_cast<Count>(shape.variables);
  const auto count = static_cast<Count>(shape.observations);
  const Count bytes = values.element.size;
  const cov::Block real{static_cast<const std::byte*>(values.data), cov::type_of(values.element), variables,
                        shape.by_variable != 0 ? bytes : variables * bytes,
                        shape.by_variable != 0 ? count * bytes : bytes};
  cov::Rows rows{count, {real}};
  const bool is_complex =
      values.element.scalar == Scalar::complex64 || values.element.scalar == Scalar::complex128;
  if (is_complex) {
    // With the parts exchanged the result is conjugated, which turns its rows into columns.
    rows.blocks.push_back(real);
    rows.blocks.front().data += bytes / 2;
  }
  if (values.storage) rows.arrays.emplace_back(reinterpret(values, element_of<std::byte>, 1));

  cov::Moments moments(Handles::runtime(values.storage ? values.storage->core : caller.core()),
                       rows.columns());
  moments.check_room(8 * static_cast<double>(rows.columns()) * static_cast<double>(variables), false);
  moments.multiplies_in_single =
      shape.single != 0 && cov::Moments::prefers_single(moments.runtime.device_info().float64_slowdown);
  moments.add(rows, [](double) {});
  const Array<std::byte> matrix =
      moments.result({static_cast<int>(variables), is_complex, false, shape.single != 0},
                     std::max(0.0, static_cast<double>(count) - shape.ddof));
  return view_of(operand_of(matrix));
}

}  // namespace
}  // namespace abreast::detail::c

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_covariance(abreast_caller caller, const abreast_operand* values,
                                  const abreast_cov_options* options, abreast_array* matrix) {
  return enter(caller, [&](const Caller& self) {
    abreast_array& out = required(matrix, "matrix");
    const View view = elements_of(self, nullptr, required(values, "values"), "cov", {});
    out = Arrays::add(std::make_shared<View>(covariance_of(self, view, sized_input(options, "options"))));
  });
}
