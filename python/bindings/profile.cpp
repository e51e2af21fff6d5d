#include "abreast/profile.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "bindings/blocks.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "front/handles.hpp"
#include "watch/subscription.hpp"

namespace abreast::python {
namespace {

class OpenProfile final : public Opened {
 public:
  explicit OpenProfile(Profile profile) : profile_(std::move(profile)) {}

  void close(bool /*failed*/) override {
    Call().run_slow([&] { profile_.stop(); });
    value.attr("_stopped") = nb::cast(std::move(profile_));
  }

 private:
  Profile profile_;
};

std::unique_ptr<Opened> open_profile(const Started& started, nb::object result) {
  auto opened = std::make_unique<OpenProfile>(Call().run_slow([&] {
    const watch::CuptiGivenUp for_the_profile;
    return Profile(Handles::runtime(*started.core));
  }));
  opened->value = std::move(result);
  return opened;
}

}  // namespace

void bind_profile(nb::module_& module) {
  nb::class_<TaskTimes>(module, "TaskTimes", "When a task ran, in microseconds on the report's clock.")
      .def_ro("name", &TaskTimes::name)
      .def_ro("start_us", &TaskTimes::start_us)
      .def_ro("end_us", &TaskTimes::end_us)
      .def_ro("stream", &TaskTimes::stream, "As the report numbers it; None for a task that ran on the host.")
      .def_ro("batch", &TaskTimes::batch, "The members of a batch share its number, its start and its end.")
      .def("__repr__", [](const TaskTimes& self) { return (std::ostringstream() << self).str(); });

  module.def("open_profile", open_profile, "started"_a, "result"_a);
  nb::class_<Profile>(module, "Profiler")
      .def("tasks", &Profile::tasks, nb::rv_policy::copy)
      .def("report", &Profile::report, nb::rv_policy::copy)
      .def(
          "save",
          [](Profile& self, const std::filesystem::path& path) { Call().run_slow([&] { self.save(path); }); },
          "path"_a);
}

}  // namespace abreast::python
