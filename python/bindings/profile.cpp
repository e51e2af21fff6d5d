#include "abreast/profile.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "api/handles.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"

namespace abreast::python {

void bind_profile(nb::module_& module) {
  nb::class_<TaskTimes>(module, "TaskTimes", "When a task ran, in microseconds on the report's clock.")
      .def_ro("name", &TaskTimes::name)
      .def_ro("start_us", &TaskTimes::start_us)
      .def_ro("end_us", &TaskTimes::end_us)
      .def_ro("stream", &TaskTimes::stream, "As the report numbers it; None for a task that ran on the host.")
      .def_ro("batch", &TaskTimes::batch, "The members of a batch share its number, its start and its end.")
      .def("__repr__", [](const TaskTimes& self) { return (std::ostringstream() << self).str(); });

  nb::class_<Profile>(module, "Profiler")
      .def(
          "__init__",
          [](Profile* self, const Started& started) {
            Call().run_slow([&] { new (self) Profile(Handles::runtime(*started.core)); });
          },
          "started"_a)
      .def("stop",
           [](Profile& self) {
             try {
               Call().run_slow([&] { self.stop(); });
             } catch (...) {
               // The traceback keeps this object, which must not go on recording.
               const Profile abandoned = std::move(self);
               throw;
             }
           })
      .def("tasks", &Profile::tasks, nb::rv_policy::copy)
      .def("report", &Profile::report, nb::rv_policy::copy)
      .def(
          "save",
          [](Profile& self, const std::filesystem::path& path) { Call().run_slow([&] { self.save(path); }); },
          "path"_a);
}

}  // namespace abreast::python
