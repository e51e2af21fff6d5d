// Launches of another library's kernels, run on our lanes.

#include "c_api/foreign_launches.hpp"

#include <fmt/core.h>

#include <cstring>

#include "c_api/operands.hpp"
#include "c_api/waits.hpp"

namespace abreast::detail::c {
namespace {

std::vector<std::byte> checked_arguments(const LoadedKernel& kernel, const abreast_foreign_launch& launch) {
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  if (launch.argument_count != parameters.size()) {
    throw ArgumentError(fmt::format("{}: it takes {} arguments, hidden ones included, and was given {}.",
                                    kernel.device->name(), parameters.size(), launch.argument_count));
  }
  std::vector<std::byte> packed(kernel.signature().size);
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const std::size_t size = (&required(launch.argument_sizes, "argument_sizes"))[index];
    const void* const value = (&required(launch.arguments, "arguments"))[index];
    if (size != parameters[index].size) {
      throw ArgumentError(fmt::format(
          "{}: parameter {} has {} bytes, and was given {}. Pass the type that it was compiled for.",
          kernel.device->name(), index + 1, parameters[index].size, size));
    }
    if (value == nullptr) throw_null(fmt::format("arguments[{}]", index));
    std::memcpy(&packed[parameters[index].offset], value, size);
  }
  if (launch.has_seed != 0 &&
      (parameters.empty() || launch.seed_offset + sizeof(std::uint32_t) > parameters[0].size)) {
    throw ArgumentError(fmt::format("{}: a seed at byte {} does not lie in its first argument.",
                                    kernel.device->name(), launch.seed_offset));
  }
  return packed;
}

}  // namespace

LoadedKernel& foreign_kernel(Core& core, void* function) {
  return core.modules().adopt({.handle = function, .from_library = true, .is_function = true});
}

Task submit_foreign(const Caller& caller, Core& core, const abreast_foreign_launch& launch,
                    const abreast_launch_options& options) {
  LoadedKernel& kernel = foreign_kernel(core, launch.function);
  LaunchCall shape{.kernel = Handles::kernel(kernel, nullptr),
                   .grid = {launch.grid[0], launch.grid[1], launch.grid[2]},
                   .block = {launch.block[0], launch.block[1], launch.block[2]},
                   .shared_bytes = launch.shared_bytes,
                   .cooperative = launch.cooperative != 0,
                   .reads = options.read_count,
                   .stream = stream_numbered(reinterpret_cast<std::uintptr_t>(launch.stream))};
  PackedCall call{std::move(shape), checked_arguments(kernel, launch)};
  if (launch.has_seed != 0) call.seed_offset = launch.seed_offset;
  const std::string_view name = or_empty(options.name);
  const LaunchOperands declared(caller, core, name.empty() ? kernel.device->name() : name, nullptr, 0,
                                options);
  return submit_packed(std::move(call), name, declared.all());
}

}  // namespace abreast::detail::c

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_launch_foreign(abreast_caller caller, const abreast_foreign_launch* launch,
                                      const abreast_launch_options* options, abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    const abreast_foreign_launch& given = sized_input(launch, "launch");
    const abreast_launch_options declared =
        options != nullptr ? sized_input(options, "options") : abreast_launch_options{};
    Core& core = self.core();
    core.check_alive();
    if (!core.info().is_gpu) {
      throw abreast::ArgumentError(
          "Another library's kernel runs only on a GPU. For the CPU device, give its CUDA C++ source.");
    }
    if (given.function == nullptr) throw_null("function");
    write_task(task, submit_foreign(self, core, given, declared));
  });
}
