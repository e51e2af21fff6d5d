#include "bindings/module.hpp"

#include "bindings/call.hpp"
#include "bindings/errors.hpp"

NB_MODULE(_core, module) {
  using namespace abreast::python;
  module.doc() = "The runtime's bindings. Only what the abreast package exports is public.";
  // Runtimes and their kernels last until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& error, void*) { set_python_error(error); });
  note_main_thread();
  module.attr("__version__") = ABREAST_VERSION;

  bind_blocks(module);
  bind_tasks(module);
  bind_arrays(module);
  bind_params(module);
  bind_parts(module);
  bind_effects(module);
  bind_kernels(module);
  bind_device(module);
  bind_scopes(module);
  bind_submissions(module);
  bind_transfers(module);
  bind_explain(module);
  bind_profile(module);
  bind_guards(module);
  bind_replay(module);
  bind_halo(module);
  bind_cov(module);
}
