#include "bindings/device.hpp"

#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "bindings/blocks.hpp"
#include "bindings/kernel.hpp"
#include "bindings/module.hpp"
#include "cuda/adopted.hpp"
#include "front/waits.hpp"
#include "front/wording.hpp"
#include "loader/nvidia_folders.hpp"

namespace abreast::python {
namespace {

using Strings = std::vector<std::string>;
using Numbers = std::vector<std::size_t>;

Runtime runtime_of(const Started& started) { return Handles::runtime(*started.core); }

Kernel wrapped(const abreast::Kernel& kernel) {
  return {Handles::loaded(kernel).core, kernel.name(), kernel};
}

Kernel load(const Started& started, Source source, const KernelOptions& options, const Strings& together) {
  source.options.insert(source.options.end(), options.options.begin(), options.options.end());
  return wrapped(Call().run_slow([&] {
    if (!together.empty()) runtime_of(started).kernels(source, together);
    return runtime_of(started).kernel(source, {.name = options.name, .reads = options.reads});
  }));
}

Kernel load_text(const Started& started, std::string text, const std::string& name, Strings options,
                 Numbers reads, const Strings& together) {
  return load(started, {.text = std::move(text)}, {name, std::move(options), std::move(reads)}, together);
}

Kernel load_file(const Started& started, const std::filesystem::path& file, const std::string& name,
                 Strings options, Numbers reads, const Strings& together) {
  return load(started, read_source(file), {name, std::move(options), std::move(reads)}, together);
}

Kernel adopt(const Started& started, std::uintptr_t handle, bool is_function,
             const std::vector<std::pair<std::string, std::uint32_t>>& types, const Kernel* our_build,
             const nb::bytes& fatbin, std::string why_no_fatbin, const Numbers& reads) {
  NativeKernel native{.handle = reinterpret_cast<void*>(handle),
                      .why_none = std::move(why_no_fatbin),
                      .from_library = true,
                      .is_function = is_function,
                      .fatbin = {fatbin.c_str(), fatbin.size()}};
  for (const auto& [name, size] : types) native.parameters.push_back({.element = element_named(name, size)});
  return wrapped(Call().run_slow([&] {
    started.core->check_alive();
    Modules& modules = started.core->modules();
    return modules.handle_to(
        modules.adopt(native, our_build != nullptr ? &Handles::loaded(*our_build->loaded) : nullptr), reads);
  }));
}

Array allocate(const Started& started, nb::handle sizes, nb::handle type, bool pinned) {
  Shape shape;
  read_sizes(sizes, shape);
  const DType& dtype = DType::of(type);
  const std::size_t count = count_of(shape);
  Call call;
  const auto work = [&] {
    return allocate_array(*started.core, count, dtype.element, pinned ? Memory::pinned : Memory::device);
  };
  // Mapping new memory takes milliseconds.
  View view = count >= std::size_t{1} << 20 ? call.run_slow(work) : call.run(work);
  return {std::move(view), dtype, std::move(shape)};
}

struct OpenReservation final : Opened {
  void close(bool /*failed*/) override { reservation.reset(); }

  std::optional<Reservation> reservation;
};

std::unique_ptr<Opened> reserve(const Started& started, std::int64_t sms, nb::handle describe) {
  auto opened = std::make_unique<OpenReservation>();
  opened->reservation = Call().run([&] { return runtime_of(started).reserve(sms); });
  opened->value =
      call_user(describe, nb::make_tuple(opened->reservation->sms(), opened->reservation->other_sms()));
  return opened;
}

void shut_down() {
  Call call;
  for (Core* core : started_cores()) {
    call.run([&] { detail::shut_down(*core); });
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  }
}

void bind_device_info(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo", "A device's attributes.")
      .def_ro("id", &DeviceInfo::id, R"("cuda:0" or "cpu".)")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("is_gpu", &DeviceInfo::is_gpu)
      .def_ro("compute_capability", &DeviceInfo::compute_capability, "90 for 9.0; 0 on the CPU device.")
      .def_ro("driver_version", &DeviceInfo::driver_version, "13000 for CUDA 13.0; 0 on the CPU device.")
      .def_ro("sms", &DeviceInfo::sms, "On the CPU device, its worker threads.")
      .def_ro("max_threads_per_sm", &DeviceInfo::max_threads_per_sm)
      .def_ro("max_threads_per_block", &DeviceInfo::max_threads_per_block)
      .def_prop_ro(
          "max_block", [](const DeviceInfo& self) { return sizes_of(self.max_block); },
          nb::sig("def max_block(self, /) -> tuple[int, int, int]"))
      .def_prop_ro(
          "max_grid", [](const DeviceInfo& self) { return sizes_of(self.max_grid); },
          nb::sig("def max_grid(self, /) -> tuple[int, int, int]"))
      .def_ro("max_shared_bytes", &DeviceInfo::max_shared_bytes,
              "For one block, static and dynamic together.")
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("concurrent_kernels", &DeviceInfo::concurrent_kernels)
      .def_ro("copy_engines", &DeviceInfo::copy_engines)
      .def_ro("hardware_queues", &DeviceInfo::hardware_queues, "What all streams share; 0 on the CPU device.")
      .def_ro("priority_levels", &DeviceInfo::priority_levels, "Of streams; 0 on the CPU device.")
      .def_ro("float64_slowdown", &DeviceInfo::float64_slowdown,
              "float32's rate over float64's; 0 on the CPU device.")
      .def("__repr__", [](const DeviceInfo& self) { return (std::ostringstream() << self).str(); });
}

struct ExplainedCounters : Counters {
  std::string why_in_turn;
};

void bind_counters(nb::module_& module) {
  nb::class_<ExplainedCounters>(
      module, "Counters",
      "What a runtime has done so far. The difference of two shows which path some work took.")
      .def_ro("tasks", &Counters::tasks, "Submitted. A plan's run counts one for each of its segments.")
      .def_ro("launches", &Counters::launches, "Kernels launched on their own, in a graph or not.")
      .def_ro("batches", &Counters::batches, "Batches launched, in a graph or not.")
      .def_ro("batched_launches", &Counters::batched_launches, "The launches that those batches stood for.")
      .def_ro("fused_launches", &Counters::fused_launches, "Those of them that were fused into chains.")
      .def_ro("replays", &Counters::replays, "Graphs launched.")
      .def_ro("graphs_built", &Counters::graphs_built)
      .def_ro("waits", &Counters::waits, "Waits of one lane for another, outside graphs.")
      .def_ro("why_in_turn", &ExplainedCounters::why_in_turn,
              "If most of the tasks that a scope last started had to run in turn, what made them. Else it is "
              "empty.")
      .def(
          "__sub__",
          [](const ExplainedCounters& self, const ExplainedCounters& earlier) {
            return ExplainedCounters{self - earlier, self.why_in_turn};
          },
          nb::is_operator())
      .def("__repr__", [](const ExplainedCounters& self) {
        return fmt::format(
            "Counters(tasks={}, launches={}, batches={}, batched_launches={}, replays={}, graphs_built={}, "
            "waits={}{}{})",
            self.tasks, self.launches, self.batches, self.batched_launches, self.replays, self.graphs_built,
            self.waits,
            self.fused_launches == 0 ? "" : fmt::format(", fused_launches={}", self.fused_launches),
            self.why_in_turn.empty() ? "" : fmt::format(", why_in_turn='{}'", self.why_in_turn));
      });
}

}  // namespace

void bind_device(nb::module_& module) {
  bind_device_info(module);
  bind_counters(module);
  nb::class_<Started>(module, "Started")
      .def(
          "__init__",
          [](Started* self, const std::optional<std::string>& device) {
            new (self)
                Started{Call().run_slow([&] { return device ? &core_for(*device) : &default_core(); })};
          },
          "device"_a.none())
      .def_prop_ro("info", [](const Started& self) { return self.core->info(); })
      .def_prop_ro("ordinal", [](const Started& self) { return ordinal_of(self.core->info()); })
      .def_prop_ro("context",
                   [](const Started& self) {
                     CUcontext context = nullptr;
                     self.core->device().call([&](Stream) { load_driver().cuCtxGetCurrent(&context); },
                                              nullptr);
                     return reinterpret_cast<std::uintptr_t>(context);
                   })
      .def("counters",
           [](const Started& self) {
             return ExplainedCounters{runtime_of(self).counters(), runtime_of(self).why_in_turn()};
           })
      .def("allocate", allocate, "shape"_a, "dtype"_a, "pinned"_a)
      .def("load_text", load_text, "text"_a, "name"_a, "options"_a, "reads"_a, "together"_a)
      .def("load_file", load_file, "file"_a, "name"_a, "options"_a, "reads"_a, "together"_a)
      .def("adopt", adopt, "handle"_a, "is_function"_a, "types"_a, "our_build"_a.none(), "fatbin"_a,
           "why_no_fatbin"_a, "reads"_a)
      .def(
          "wrap_numba",
          [](const Started& self, nb::object numba, std::string name, Numbers reads, bool takes_memrefs) {
            return Kernel{self.core,        std::move(name),  std::nullopt,
                          std::move(numba), std::move(reads), takes_memrefs};
          },
          "numba"_a, "name"_a, "reads"_a, "takes_memrefs"_a)
      .def(
          "queue",
          [](const Started& self, bool on_caller) {
            return PythonQueue{Call().run(
                [&] { return runtime_of(self).queue(on_caller ? RunOn::caller : RunOn::own_thread); })};
          },
          "on_caller"_a)
      .def("reserve", reserve, "sms"_a, "describe"_a)
      .def("flush", [](const Started& self) { Call().run([&] { runtime_of(self).flush(); }); })
      .def("wait", [](const Started& self) { Call().run([&] { runtime_of(self).wait(); }); });

  module.def("flush_all", [] { Call().run(abreast::flush); });
  module.def("wait_all", [] { Call().run([] { abreast::wait(); }); });
  module.def("run_caller_tasks", [] { Call().run(run_caller_tasks); });
  module.def("shut_down", shut_down);
  module.def("add_nvidia_folder", add_nvidia_folder, "folder"_a);
  module.def("find_nvrtc", [] { return require_nvidia_library("nvrtc", 0).path; });
  module.def(
      "refuse_private_context", [](const std::string& what) { cuda::throw_private_context(what); },
      nb::sig("def refuse_private_context(what: str, /) -> typing.NoReturn"));
  module.def(
      "function_launched",
      [](std::uintptr_t stream, const std::function<bool()>& launch) {
        return reinterpret_cast<std::uintptr_t>(
            cuda::function_launched(load_driver(), stream_numbered(stream), launch));
      },
      "stream"_a, "launch"_a);
}

}  // namespace abreast::python
