#pragma once

#include "bindings/interpreter.hpp"

namespace abreast::python {

using namespace nb::literals;

void bind_arrays(nb::module_& module);
void bind_cov(nb::module_& module);
void bind_device(nb::module_& module);
void bind_effects(nb::module_& module);
void bind_explain(nb::module_& module);
void bind_guards(nb::module_& module);
void bind_halo(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_params(nb::module_& module);
void bind_parts(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_replay(nb::module_& module);
void bind_scopes(nb::module_& module);
void bind_submissions(nb::module_& module);
void bind_blocks(nb::module_& module);
void bind_tasks(nb::module_& module);
void bind_transfers(nb::module_& module);

}  // namespace abreast::python
