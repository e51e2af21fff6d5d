#include "abreast/explain.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/module.hpp"
#include "bindings/progress.hpp"
#include "cli/command.hpp"
#include "cli/progress_line.hpp"

namespace abreast::python {
namespace {

template <class Work>
auto without_gil(const Work& work) {
  const std::unique_ptr<PyThreadState, decltype(&restore_thread)> saved(PyEval_SaveThread(), restore_thread);
  return work();
}

Report read_and_explain(const std::filesystem::path& path, std::optional<double> from_ms,
                        std::optional<double> to_ms, const std::string& range, nb::handle progress) {
  detail::ProgressLine line;
  const auto check_in = checking_in([&](double part) {
    progress.is_none() ? line.show(part) : static_cast<void>(call_user(progress, nb::make_tuple(part)));
  });
  return without_gil([&] { return abreast::explain(path, {from_ms, to_ms, range, check_in}); });
}

}  // namespace

void bind_explain(nb::module_& module) {
  nb::class_<Report>(module, "Explanation")
      .def("text", [](const Report& report) { return report.text(); })
      .def("json", &Report::json)
      .def("html", [](const Report& report) { return without_gil([&] { return report.html(); }); });
  module.def("explain", read_and_explain, "path"_a, "from_ms"_a.none(), "to_ms"_a.none(), "range"_a,
             "progress"_a.none(),
             nb::sig("def explain(path: str | os.PathLike, from_ms: float | None, to_ms: float | None, "
                     "range: str, progress: object) -> Explanation"));
  module.def("run_command", [](const std::vector<nb::bytes>& arguments) {
    std::vector<std::string> words;
    words.reserve(arguments.size());
    for (const nb::bytes& each : arguments) words.emplace_back(each.c_str(), each.size());
    return detail::run_command(std::move(words));
  });
}

}  // namespace abreast::python
