#include "bindings/kernel.hpp"

#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/effects.hpp"
#include "bindings/errors.hpp"
#include "bindings/module.hpp"
#include "front/wording.hpp"

namespace abreast::python {
namespace {

Import launch_with_host_arrays{"abreast._host_arguments", "launch"};
Import stream_as_array{"abreast._given_streams", "AsEmptyArray"};

Keywords read_keywords(nb::handle given, const Kernel& kernel, const Launcher& launcher) {
  Keywords keywords{.shared_bytes = launcher.shared_bytes, .cooperative = kernel.cooperative};
  if (!given) return keywords;
  for (const auto [key, value] : nb::borrow<nb::dict>(given)) {
    const auto word = nb::cast<std::string_view>(key);
    if (word == "reads" || word == "writes") {
      (word == "reads" ? keywords.reads : keywords.writes) = declared(value);
    } else if (word == "shared_bytes") {
      keywords.shared_bytes = count_from(value, kernel, word);
      if (launcher.shared_bytes != 0 && launcher.shared_bytes != keywords.shared_bytes) {
        throw ArgumentError(
            fmt::format("{}: its shared memory is given as {} bytes, and as {}. Give it once.", kernel.name,
                        launcher.shared_bytes, keywords.shared_bytes));
      }
    } else if (word == "cooperative") {
      keywords.cooperative = kernel.cooperative || static_cast<bool>(nb::bool_(value));
    } else if (word != "name" || !(value.is_none() || nb::try_cast(value, keywords.name))) {
      throw ArgumentError(
          fmt::format("{}: {}={} is not understood. A launch takes shared_bytes, reads, writes, cooperative, "
                      "and a str as its name.",
                      kernel.name, word, nb::repr(value).c_str()));
    }
  }
  return keywords;
}

std::variant<Task, Detour> launch_loaded(Call& call, const Kernel& kernel, const Launcher& launcher,
                                         nb::handle given, const Keywords& keywords) {
  const auto count = static_cast<std::size_t>(PyTuple_GET_SIZE(given.ptr()));
  const std::string_view name = keywords.name.empty() ? kernel.name : keywords.name;
  Arguments arguments(call, *kernel.core, name, count + keywords.reads.size() + keywords.writes.size());
  for (std::size_t index = 0; index < count; ++index) {
    const Via via{Via::Kind::argument, static_cast<std::uint16_t>(index)};
    const Argument& argument =
        arguments.add(PyTuple_GET_ITEM(given.ptr(), index), via, Argument::Use::pointer);
    if (argument.kind == Argument::Kind::on_host) return Detour::on_host;
    argument.check_dense({name, via});
  }
  arguments.declare(keywords.reads, Via::Kind::reads);
  arguments.declare(keywords.writes, Via::Kind::writes);
  return submit_launch(call, *kernel.loaded, launcher, keywords, arguments.all(), count,
                       keywords.reads.size());
}

nb::object launch(nb::handle self, nb::handle arguments, nb::handle given) {
  const Launcher& launcher = *nb::inst_ptr<Launcher>(self);
  Kernel& kernel = *nb::inst_ptr<Kernel>(launcher.kernel);
  const Keywords keywords = read_keywords(given, kernel, launcher);
  if (launcher.threads == 0U) return nb::cast(Task());
  std::variant<Task, Detour> result;
  {
    Call call;
    result = kernel.loaded ? launch_loaded(call, kernel, launcher, arguments, keywords)
                           : launch_numba(call, kernel, launcher, arguments, keywords);
  }
  if (auto* task = std::get_if<Task>(&result)) return new_object(std::move(*task));

  // `reads` may have been a generator.
  nb::dict again = given ? nb::steal<nb::dict>(PyDict_Copy(given.ptr())) : nb::dict();
  again["reads"] = keywords.reads;
  again["writes"] = keywords.writes;
  again["shared_bytes"] = keywords.shared_bytes;
  const nb::object stream = launcher.stream
                                ? stream_as_array(reinterpret_cast<std::uintptr_t>(*launcher.stream), self)
                                : nb::none();
  if (std::get<Detour>(result) == Detour::on_host)
    return launch_with_host_arrays(launcher.kernel, self, stream, arguments, again);
  const nb::object shape = launcher.threads
                               ? nb::cast(*launcher.threads)
                               : nb::make_tuple(sizes_of(launcher.grid), sizes_of(launcher.block));
  return call_user(kernel.numba.attr("launch_in_task"), nb::make_tuple(shape, stream, arguments, again));
}

const abreast::Kernel& loaded_or_refuse(const Kernel& kernel) {
  if (!kernel.loaded)
    throw ArgumentError(kernel.name + ": a Numba kernel has no variables that can be named. Pass an array.");
  return *kernel.loaded;
}

const std::vector<Parameter>& parameters_of(const Kernel& kernel) {
  return Handles::loaded(*kernel.loaded).device->description.signature.parameters;
}

Array symbol(const Kernel& kernel, std::string_view name, nb::handle dtype) {
  const LoadedKernel& loaded = Handles::loaded(loaded_or_refuse(kernel));
  const View bytes = variable_of(loaded, name);
  const auto own_type = [&] {
    const Module& module = loaded.our_build != nullptr ? *loaded.our_build : *loaded.module;
    const Element element = Call().run_slow([&] { return module.type_of(std::string(name)); });
    if (element.scalar == Scalar::pointer) return nb::str("uint64");
    return nb::str(element.scalar == Scalar::other ? "uint8" : element_name(element).c_str());
  };
  const DType& type = DType::of(as_dtype(dtype.is_none() ? own_type() : dtype));
  View view = reinterpret(bytes, type.element, 1);
  const auto size = static_cast<std::int64_t>(view.size);
  return {std::move(view), type, {size}};
}

std::string why_not_batched(const Kernel& kernel) {
  if (kernel.cooperative) return "is launched cooperatively, as its library asks";
  if (kernel.loaded) return kernel.loaded->why_not_batched();
  return nb::cast<std::string>(kernel.numba.attr("why_not_batched"));
}

std::optional<ShownEffects> effects_of(const Kernel& kernel) {
  std::vector<const LoadedKernel*> builds;
  if (kernel.loaded) builds.push_back(&Handles::loaded(*kernel.loaded));
  for (const auto& [types, build] : kernel.by_types) {
    if (!build) return std::nullopt;
    builds.push_back(&Handles::loaded(*build));
  }
  return shown_effects(builds);
}

std::string_view use_of(const Kernel& kernel, std::size_t index) {
  if (!kernel.loaded) return std::ranges::count(kernel.numba_reads, index) != 0 ? "read" : "written";
  const std::vector<Parameter>& parameters = parameters_of(kernel);
  if (index >= parameters.size() || !parameters[index].takes_memory()) return "value";
  if (parameters[index].use == Use::written) return "written";
  return parameters[index].read_only || Handles::reads(*kernel.loaded)[index] ? "read" : "written";
}

// Gives each parameter the number of the argument that it comes from, and its type.
void describe_spread(const Kernel& kernel, std::string name,
                     const std::vector<std::pair<std::uint16_t, std::string>>& parameters) {
  LoadedKernel& loaded = Handles::loaded(*kernel.loaded);
  if (loaded.own_signature) return;  // another thread may be launching it by now
  Signature signature = loaded.signature();
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const auto& [argument, type] = parameters[index];
    Parameter& parameter = signature.parameters.at(index);
    parameter.element = element_named(type, parameter.size);
    parameter.sign_unknown = false;
    parameter.spelling = type;
    loaded.argument_of_parameter.push_back(argument);
  }
  loaded.device->own_name = std::move(name);
  loaded.own_signature = std::move(signature);
}

void bind_for_adapters(nb::module_& module) {
  module.def("use_of_argument", use_of, "kernel"_a, "index"_a);
  module.def("takes_strides", [](const Kernel& kernel) { return !kernel.loaded; });
  module.def("parameter_types", [](const Kernel& kernel) {
    std::vector<std::pair<std::string, std::uint32_t>> types;
    for (const Parameter& parameter : parameters_of(kernel))
      types.emplace_back(element_name(parameter.element), parameter.size);
    return types;
  });
  module.def("uses_variables",
             [](const Kernel& kernel) { return !Handles::loaded(*kernel.loaded).variables.empty(); });
  module.def("describe_spread", describe_spread);
  module.def("make_cooperative", [](Kernel& kernel) { kernel.cooperative = true; });
}

}  // namespace

Task submit_launch(Call& call, const abreast::Kernel& kernel, const Launcher& launcher,
                   const Keywords& keywords, std::span<const Operand> operands, std::size_t arguments,
                   std::size_t reads) {
  const LoadedKernel& loaded = Handles::loaded(kernel);
  LaunchCall build{.kernel = kernel,
                   .grid = launcher.grid,
                   .block = launcher.block,
                   .shared_bytes = keywords.shared_bytes,
                   .cooperative = keywords.cooperative,
                   .arguments = arguments,
                   .reads = reads,
                   .stream = launcher.stream};
  if (launcher.stream_owner) build.stream_owner = keep(launcher.stream_owner);
  if (launcher.threads)
    std::tie(build.grid, build.block) = shape_for_all(launcher, loaded, build.shared_bytes);
  return call.run([&] { return submit(*loaded.core, std::move(build), keywords.name, operands); });
}

void bind_kernels(nb::module_& module) {
  nb::class_<Launcher> launcher(module, "Launcher", nb::is_final(), nb::pooled(),
                                "A kernel with its grid and block.");
  launcher.def(
      "__call__",
      [](nb::handle self, const nb::args& arguments, const nb::kwargs& keywords) {
        return launch(self, arguments, keywords);
      },
      nb::sig(
          "def __call__(self, *args: object, shared_bytes: int = 0, reads: object = (), writes: object = (), "
          "name: str | None = None, cooperative: bool = False) -> Task"),
      "Submits a launch.\n\n"
      "`reads` and `writes` list the memory that the kernel reaches other than through its arguments.");

  nb::class_<Kernel> kernel(module, "Kernel", nb::is_final(),
                            "A GPU kernel. `kernel[grid, block](*args)` submits a launch.");
  kernel
      .def("__getitem__", configure,
           nb::sig(
               "def __getitem__(self, shape: tuple[int | typing.Sequence[int], int | typing.Sequence[int]] | "
               "tuple[int | typing.Sequence[int], int | typing.Sequence[int], object] | "
               "tuple[int | typing.Sequence[int], int | typing.Sequence[int], object, int], /) -> Launcher"),
           "`kernel[grid, block]`, or as in Numba `kernel[grid, block, stream, shared_bytes]`.\n\n"
           "The launch follows what is on that stream, and the stream then follows the launch. It may be any "
           "library's, a handle, 0 for the default stream, or None for no stream.")
      .def("forall", for_all, "ntasks"_a, "tpb"_a = 0, "stream"_a = nb::none(), "sharedmem"_a = 0,
           nb::sig("def forall(self, ntasks: int, tpb: int = 0, stream: object = None, sharedmem: int = 0) "
                   "-> Launcher"),
           "A launch of at least `ntasks` threads, as in Numba. The kernel must leave the surplus ones "
           "idle.\n\n"
           "Without `tpb`, blocks have the size that fills the GPU best. With 0 tasks nothing is launched.")
      .def_ro("name", &Kernel::name)
      .def_prop_ro(
          "device", [](const Kernel& self) { return self.core->info().id; }, R"("cuda:0" or "cpu".)")
      .def_prop_ro("why_not_batched", why_not_batched,
                   "Empty where its launches can be batched; else the reason that they cannot.")
      .def_prop_ro("effects", effects_of,
                   "What its PTX shows that it reads and writes. None where there is no PTX, and until a "
                   "Numba kernel's first launch.")
      .def("symbol", symbol, "name"_a, "dtype"_a = nb::none(),
           nb::sig("def symbol(self, name: str, dtype: DTypeLike | None = None) -> Array"),
           "A `__constant__` or `__device__` variable of its module, as a flat array.\n\n"
           "Without `dtype` it has the variable's own type, or uint8 for a struct and where there is no "
           "source.")
      .def(
          "__call__",
          [](const Kernel& self, const nb::args&, const nb::kwargs&) {
            throw ArgumentError(self.name +
                                ": give the grid and the block first, as in kernel[grid, block](...).");
          },
          nb::sig("def __call__(self, *args: object, **kwargs: object) -> typing.NoReturn"))
      .def("__repr__", [](const Kernel& self) {
        return fmt::format("<abreast.Kernel {} on {}>", self.name, self.core->info().id);
      });
  bind_for_adapters(module);

  // The definitions above give the docs. Calling through them would cost as much as the rest of a launch.
  reinterpret_cast<PyTypeObject*>(launcher.ptr())->tp_call = [](PyObject* self, PyObject* arguments,
                                                                PyObject* keywords) {
    return as_slot([&] { return launch(self, arguments, keywords); });
  };
  reinterpret_cast<PyTypeObject*>(kernel.ptr())->tp_as_mapping->mp_subscript =
      [](PyObject* self, PyObject* shape) { return as_slot([&] { return configure(self, shape); }); };
}

}  // namespace abreast::python
