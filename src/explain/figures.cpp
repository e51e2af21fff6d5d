#include "explain/figures.hpp"

#include <fmt/core.h>

namespace abreast::detail::explain {
namespace {

template <class Counts>
Us time_covered(const Model& model, Interval part, const Counts& counts) {
  Union all;
  for (Index op = part.first; op < part.last; ++op) {
    if (counts(model.ops[op])) all.add(model.ops[op].start(), model.ops[op].end());
  }
  return all.length;
}

}  // namespace

Us exposed_communication(const Model& model, Interval part) {
  return time_covered(model, part, [](const Op& op) { return op.is_kernel(); }) -
         time_covered(model, part, [](const Op& op) { return op.is_kernel() && !op.is_communication; });
}

DeviceFigures figures_of(const Model& model, Interval part) {
  DeviceFigures figures;
  figures.id = model.device;
  figures.rank = model.rank();
  figures.name = model.gpu.name.empty() ? fmt::format("GPU {}", model.device) : model.gpu.name;
  for (Index op = part.first; op < part.last; ++op) {
    const Operation::Kind kind = model.ops[op].recorded->kind;
    figures.kernels += kind == Operation::Kind::kernel ? 1 : 0;
    figures.copies += kind == Operation::Kind::copy ? 1 : 0;
    figures.memsets += kind == Operation::Kind::memset ? 1 : 0;
  }
  figures.span_us = model.span(part);
  figures.busy_us = time_covered(model, part, [](const Op&) { return true; });
  const Us communicating = time_covered(model, part, [](const Op& op) { return op.is_communication; });
  if (communicating > 0)
    figures.communication_overlap =
        std::clamp(1 - exposed_communication(model, part) / communicating, 0.0, 1.0);
  return figures;
}

}  // namespace abreast::detail::explain
