#include "front/modules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "front/handles.hpp"
#include "front/storage.hpp"

namespace abreast::detail {
namespace {

std::string without_spaces(std::string text) {
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
  return text;
}

bool is_instantiation(const std::string& name) { return name.find('<') != std::string::npos; }

std::vector<std::size_t> matches(std::span<const KernelDescription> kernels, const std::string& name) {
  const std::string wanted = without_spaces(name);
  std::vector<std::size_t> exact;
  std::vector<std::size_t> unqualified;
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    const KernelDescription& kernel = kernels[index];
    const std::string full = without_spaces(kernel.name);
    if (name.empty()) {
      if (kernel.expression.empty()) exact.push_back(index);
    } else if (std::ranges::any_of(
                   exact, [&](std::size_t other) { return kernels[other].symbol == kernel.symbol; })) {
      continue;  // another spelling of the same instantiation
    } else if (wanted == full || wanted == kernel.symbol || wanted == without_spaces(kernel.expression)) {
      exact.push_back(index);
    } else if (full.ends_with("::" + wanted) && !is_instantiation(name)) {
      unqualified.push_back(index);
    }
  }
  return exact.empty() ? unqualified : exact;
}

// Overloads share a name, and are told apart by symbol.
std::string choices(std::span<const KernelDescription> kernels) {
  std::vector<std::string> names;
  for (const KernelDescription& kernel : kernels) {
    const bool overloaded = std::ranges::count(kernels, kernel.name, &KernelDescription::name) > 1;
    names.push_back(overloaded ? fmt::format("{} (one {})", kernel.symbol, kernel.name) : kernel.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

[[noreturn]] void throw_not_found(const Source& source, const Module& module, const std::string& name) {
  const std::string template_hint = "Name a template kernel with its arguments, as in \"scale<float>\".";
  if (module.kernels().empty()) {
    throw ArgumentError(fmt::format("{} has no __global__ function that is not a template. {}",
                                    source.file_name, template_hint));
  }
  throw ArgumentError(fmt::format("{} has no kernel named \"{}\". It has: {}. {}", source.file_name, name,
                                  choices(module.kernels()), template_hint));
}

void add_variable(LoadedKernel& to, const Variable& variable, const KernelDescription& kernel) {
  const auto is_only_read = [&](const VariableEffect& each) {
    return each.symbol == variable.description.symbol && each.use <= Use::read;
  };
  const bool writes = !variable.description.constant &&
                      !(kernel.effects && std::ranges::any_of(kernel.effects->variables, is_only_read));
  to.device->variable_names.push_back(variable.description.name);
  to.variables.push_back(
      {.range = range_at(variable.address != nullptr ? variable.address : variable.stand_in,
                         std::max<std::size_t>(variable.size, 1)),
       .writes = writes,
       .via = {Via::Kind::variable, static_cast<std::uint16_t>(to.variables.size())}});
}

}  // namespace

std::vector<LoadedKernel*> Modules::load(const Source& source, std::span<const std::string> names) {
  Family& family = family_of(source);
  const std::lock_guard compiling(family.compiling);

  std::vector<std::string> instantiations;
  for (const std::string& name : names) {
    const bool known = std::ranges::find(instantiations, name) != instantiations.end();
    if (is_instantiation(name) && !known && find(family, name) == nullptr) instantiations.push_back(name);
  }
  if (family.modules.empty() || !instantiations.empty()) {
    auto module = device_.load(source, instantiations);
    for (const KernelDescription& kernel : module->kernels()) {
      if (family.modules.empty() || kernel.expression.empty() || kernel.variables.empty()) continue;
      throw ArgumentError(
          fmt::format("{} uses a variable of {}, which is already loaded without it, so it would get a copy "
                      "of its own. Load "
                      "the source's kernels in one call, with abreast::kernels.",
                      kernel.name, source.file_name));
    }
    family.modules.push_back({std::move(module)});
  }

  std::vector<LoadedKernel*> kernels;
  for (const std::string& name : names) {
    kernels.push_back(find(family, name));
    if (kernels.back() == nullptr) throw_not_found(source, *family.modules.front().module, name);
  }
  return kernels;
}

Modules::Family& Modules::family_of(const Source& source) {
  const std::size_t hash = std::hash<std::string>{}(source.text);
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = families_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->source == source) return *entry->second;
  }
  Family& family = *families_.emplace(hash, std::make_unique<Family>())->second;
  family.source = source;
  return family;
}

LoadedKernel* Modules::find(Family& family, const std::string& name) {
  for (Loaded& loaded : family.modules) {
    const auto kernels = loaded.module->kernels();
    const std::vector<std::size_t> found = matches(kernels, name);
    if (found.size() > 1) {
      throw ArgumentError(fmt::format("{} has several kernels{}. Name one of: {}.", family.source.file_name,
                                      name.empty() ? "" : " called " + name, choices(kernels)));
    }
    if (!found.empty()) return &kernel_of(loaded, found.front(), *family.modules.front().module);
  }
  return nullptr;
}

LoadedKernel& Modules::kernel_of(Loaded& loaded, std::size_t index, const Module& variables_from) {
  if (const auto known = loaded.kernels.find(index); known != loaded.kernels.end()) return known->second;
  DeviceKernel& ready = loaded.module->load(index, for_batching_);
  LoadedKernel& kernel = loaded.kernels[index];
  kernel.core = &core_;
  kernel.device = &ready;
  kernel.module = &variables_from;
  for (const Variable& variable : loaded.module->variables()) {
    if (std::ranges::count(ready.description.variables, variable.description.symbol) == 0) continue;
    add_variable(kernel, variable, ready.description);
  }
  return kernel;
}

LoadedKernel& Modules::adopt(NativeKernel native, const LoadedKernel* our_build) {
  const std::lock_guard lock(mutex_);
  if (our_build != nullptr) native.built_here = our_build->device;
  if (!adopted_.contains(native.handle)) adopted_.emplace(native.handle, Loaded{device_.adopt(native)});
  Loaded& loaded = adopted_.at(native.handle);
  if (!loaded.kernels.empty()) return loaded.kernels.at(0);
  LoadedKernel& kernel = kernel_of(loaded, 0, *loaded.module);
  kernel.shares_variables = !kernel.variables.empty();
  if (our_build != nullptr) kernel.our_build = our_build->module;
  return kernel;
}

Kernel Modules::handle_to(LoadedKernel& kernel, std::span<const std::size_t> reads) {
  const std::vector<Parameter>& parameters = kernel.device->description.signature.parameters;
  std::vector<bool> flags(parameters.size());
  for (const std::size_t index : reads) {
    if (index >= parameters.size() || !parameters[index].takes_memory()) {
      throw ArgumentError(
          fmt::format("{}: reads has {}, which is not a pointer among its {} parameters. They count from 0.",
                      kernel.device->name(), index, parameters.size()));
    }
    flags[index] = true;
  }
  const std::lock_guard lock(mutex_);
  return Handles::kernel(kernel, &*flags_.insert(std::move(flags)).first);
}

View variable_of(const LoadedKernel& kernel, std::string_view name) {
  std::optional<Variable> found = kernel.module->look_up(std::string(name));
  std::vector<std::string_view> names;
  for (const Variable& each : kernel.module->variables()) {
    if (each.address == nullptr) continue;
    names.push_back(each.description.name);
    if (each.description.name == name || each.description.symbol == name) found = each;
  }
  if (!found) {
    throw ArgumentError(fmt::format("{}: its module has no variable \"{}\". {}", kernel.device->name(), name,
                                    names.empty()
                                        ? "In a module compiled elsewhere, give the symbol, mangled if it is."
                                        : fmt::format("It has: {}.", fmt::join(names, ", "))));
  }
  auto storage = std::make_shared<Storage>(*kernel.core, range_at(found->address, found->size),
                                           Memory::device, nullptr, false);
  storage->shared = kernel.our_build != nullptr;
  return {std::move(storage), found->address, found->size, element_of<std::byte>};
}

}  // namespace abreast::detail
