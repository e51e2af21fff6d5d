#include "bindings/effects.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "bindings/module.hpp"

namespace abreast::python {
namespace {

std::string name_of(Use use) {
  return std::array{"unused", "read", "maybe written", "written"}[static_cast<std::size_t>(use)];
}

// Nothing for one that holds no address.
std::optional<Use> use_of_parameter(const Effects& effects, const Parameter& parameter, std::size_t index) {
  if (!parameter.is_address && parameter.kind != Parameter::Kind::pointer) return std::nullopt;
  Use use = Use::none;
  for (const WordEffect& word : effects.words) {
    if (word.parameter == index && (word.is_address || !parameter.is_address)) use = std::max(use, word.use);
  }
  return use;
}

}  // namespace

std::optional<ShownEffects> shown_effects(std::span<const LoadedKernel* const> builds) {
  if (builds.empty()) return std::nullopt;
  ShownEffects shown;
  std::vector<std::optional<Use>> arguments;
  Use elsewhere = Use::none;
  for (const LoadedKernel* kernel : builds) {
    const KernelDescription& description = kernel->device->description;
    if (!description.effects) return std::nullopt;
    const Effects& effects = *description.effects;
    elsewhere = std::max(elsewhere, effects.elsewhere);
    shown.is_partial = shown.is_partial || effects.is_partial;
    for (std::size_t index = 0; index < description.signature.parameters.size(); ++index) {
      const std::size_t number = kernel->own_signature ? kernel->argument_of_parameter[index] : index;
      arguments.resize(std::max(arguments.size(), number + 1));
      arguments[number] = std::max(arguments[number],
                                   use_of_parameter(effects, description.signature.parameters[index], index));
    }
    for (const Variable& variable : kernel->module->variables()) {
      const auto found =
          std::ranges::find(effects.variables, variable.description.symbol, &VariableEffect::symbol);
      if (found != effects.variables.end()) shown.variables[variable.description.name] = name_of(found->use);
    }
  }
  for (const std::optional<Use> use : arguments) shown.arguments.push_back(use ? name_of(*use) : "value");
  shown.elsewhere = name_of(elsewhere);
  return shown;
}

void bind_effects(nb::module_& module) {
  nb::class_<ShownEffects>(
      module, "Effects", R"(What a kernel does with memory: "unused", "read", "maybe written" or "written".)")
      .def_ro("arguments", &ShownEffects::arguments,
              R"(For each parameter. One that holds no address is a "value".)")
      .def_ro("variables", &ShownEffects::variables, "For each of its module's variables that it can reach.")
      .def_ro("elsewhere", &ShownEffects::elsewhere, "For the memory behind pointers that it loads.")
      .def_ro("is_partial", &ShownEffects::is_partial,
              "Whether it uses textures, or code that could not be followed.")
      .def("__repr__", [](const ShownEffects& self) {
        return fmt::format("Effects(arguments={}, variables={}, elsewhere=\"{}\", is_partial={})",
                           self.arguments, self.variables, self.elsewhere,
                           self.is_partial ? "True" : "False");
      });
}

}  // namespace abreast::python
