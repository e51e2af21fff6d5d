#include "cpu/host_module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "abreast/error.hpp"
#include "compile/type_names.hpp"
#include "cpu/block_runner.hpp"
#include "cpu/host_calls.hpp"
#include "cpu/shared_object.hpp"
#include "system/temporary_folder.hpp"

namespace abreast::detail::cpu {
namespace {

// From a file of its own, since the dynamic linker would give two modules of one file the same variables.
std::shared_ptr<const SharedLibrary> load(std::string_view object) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("module.so", object);
  try {
    return std::make_shared<const SharedLibrary>(path);
  } catch (const DeviceError& error) {
    throw DeviceError(
        fmt::format("The CPU device cannot load a kernel that it built: {}. If that folder is mounted "
                    "noexec, set TMPDIR to another.",
                    error.what()));
  }
}

// In the order of the source. The two builds list the same things.
template <class Entry>
std::vector<const Entry*> each_from_its_build(const Entry* last_plain, const Entry* last_in_step) {
  std::vector<const Entry*> entries;
  for (; last_plain != nullptr; last_plain = last_plain->previous, last_in_step = last_in_step->previous) {
    entries.push_back(last_plain->in_step ? last_in_step : last_plain);
  }
  std::ranges::reverse(entries);
  return entries;
}

const module_abi::Exports& connect(const SharedLibrary& library) {
  auto* exports = static_cast<module_abi::Exports*>(library.find("abreast_module"));
  if (exports == nullptr) {
    throw DeviceError(
        "The C++ compiler built a module with no kernel table. Name g++ or clang++ in ABREAST_CXX.");
  }
  exports->host = host_calls();
  return *exports;
}

// The demangler writes "Tag<&ns::twice>" or "Tag<&(void ns::scale<float>(float*))>".
std::string name_of(const module_abi::KernelEntry& kernel) {
  const std::string type = demangle(kernel.tag);
  if (type == kernel.tag) return kernel.spelling;  // the compiler is newer than the demangler
  const std::size_t first = type.find('&') + 1;
  const std::string name = type.substr(first, type.find_last_not_of(' ', type.size() - 2) + 1 - first);
  return name.ends_with(')') ? split_function(std::string_view(name).substr(1, name.size() - 2)).name : name;
}

std::string only_parameter(const char* function_type) {
  return split_function(demangle(function_type)).parameter_types.at(0);
}

Signature signature_of(const module_abi::KernelEntry& kernel) {
  Signature signature;
  for (const module_abi::ParameterEntry& entry : std::span(kernel.parameters, kernel.parameter_count)) {
    const bool enumeration = entry.number_type != nullptr;
    Parameter parameter = describe_parameter(only_parameter(enumeration ? entry.number_type : entry.type),
                                             entry.size, entry.pointee_size);
    if (enumeration) {
      parameter.spelling = only_parameter(entry.type);
      parameter.sign_unknown = true;  // as on a GPU, so that both take the same arguments
    }
    parameter.offset = entry.offset;
    signature.size = entry.offset + entry.size;
    signature.parameters.push_back(std::move(parameter));
  }
  return signature;
}

module_abi::Index block_at(Dim3 grid, std::uint64_t number) {
  return {static_cast<unsigned>(number % grid.x), static_cast<unsigned>(number / grid.x % grid.y),
          static_cast<unsigned>(number / grid.x / grid.y)};
}

}  // namespace

Pace HostKernel::pace() const {
  if (entry_->in_step) return Pace::in_step;
  return entry_->needs_fibres ? Pace::turns : Pace::loops;
}

void HostKernel::run(const HostLaunch& launch, std::uint64_t first, std::uint64_t last) const {
  if (launch.shared_bytes > max_shared_bytes) {
    throw ArgumentError(
        fmt::format("{}: {} bytes of shared memory were asked for, but a block has at most {}.",
                    description.name, launch.shared_bytes, max_shared_bytes));
  }
  if (first >= last) return;
  module_abi::Work work{.grid_size = {launch.grid.x, launch.grid.y, launch.grid.z},
                        .block_size = {launch.block.x, launch.block.y, launch.block.z},
                        .arguments = launch.arguments,
                        .block = block_at(launch.grid, first),
                        .blocks = last - first,
                        .thread = {}};
  try {
    if (entry_->needs_fibres) {
      for (std::uint64_t block = first; block < last; ++block) {
        work.block = block_at(launch.grid, block);
        BlockRunner::of_this_thread().run(*entry_, work, *waits_within_warps_);
      }
    } else {
      entry_->run(work);
    }
  } catch (const KernelFailure& failure) {
    if (entry_->prints) std::fflush(stdout);
    throw Error(fmt::format("{}: {}", description.name, failure.reason));
  }
  if (entry_->prints) std::fflush(stdout);
}

HostModule::HostModule(const Source& source, std::span<const std::string> instantiations,
                       const DiskCache& cache) {
  const SharedObjects objects = build_shared_objects(source, instantiations, cache);
  plain_ = load(objects.plain);
  if (!objects.in_step.empty()) in_step_ = load(objects.in_step);
  const module_abi::Exports& plain = connect(*plain_);
  const module_abi::Exports& in_step = in_step_ ? connect(*in_step_) : plain;
  for (const auto* entry : each_from_its_build(plain.last_kernel, in_step.last_kernel))
    add_kernel(*entry, instantiations);
  for (const auto* entry : each_from_its_build(plain.last_variable, in_step.last_variable)) {
    variables_.push_back({{entry->symbol, entry->name, entry->constant},
                          entry->address,
                          entry->size,
                          describe_parameter(only_parameter(entry->type), sizeof(void*)).element});
  }
}

void HostModule::add_kernel(const module_abi::KernelEntry& entry,
                            std::span<const std::string> instantiations) {
  const std::string expression = entry.instantiation < 0 ? "" : instantiations[entry.instantiation];
  std::string symbol = entry.tag;
  // One that was asked for may be in the source already, or have been asked for in another spelling.
  for (HostKernel& known : kernels_) {
    if (known.description.symbol != symbol) continue;
    if (known.description.expression.empty() || known.description.expression == expression) {
      known.description.expression = expression;
      return;
    }
    symbol += '\'';
  }

  HostKernel& kernel = kernels_.emplace_back();
  kernel.description.symbol = symbol;
  kernel.description.name = name_of(entry);
  kernel.description.expression = expression;
  kernel.description.signature = signature_of(entry);
  std::istringstream variables(entry.variables);
  for (std::string variable; std::getline(variables, variable);)
    kernel.description.variables.push_back(variable);
  kernel.max_threads = entry.max_threads;
  kernel.library_ = entry.in_step ? in_step_ : plain_;
  kernel.entry_ = &entry;
}

}  // namespace abreast::detail::cpu
