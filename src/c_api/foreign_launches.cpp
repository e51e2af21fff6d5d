// Launches of another library's kernels, run on our lanes.

#include "c_api/foreign_launches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "abreast/param.hpp"
#include "api/handles.hpp"
#include "c_api/operands.hpp"
#include "c_api/waits.hpp"
#include "runtime/arguments.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/launch_call.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail::c {
namespace {

constexpr std::size_t seed_bytes = sizeof(std::uint32_t);

// A launch but for its operands: the reads, the writes, and in a plan the seed.
struct ForeignCall {
  LaunchCall shape;
  std::vector<std::byte> arguments;
  Stream stream = nullptr;
  std::vector<Range> undeclared{};
  std::optional<std::size_t> seed_offset{};

  void operator()(std::span<const Operand> operands, Request& request) const {
    request.kernel = shape.kernel;
    request.work = Launch{shape.kernel->device, shape.grid, shape.block,
                          static_cast<std::uint32_t>(shape.shared_bytes), shape.cooperative};
    request.arguments.assign(arguments.begin(), arguments.end());
    if (seed_offset) {
      std::memcpy(&request.arguments[*seed_offset], operands.back().data, seed_bytes);
      operands = operands.first(operands.size() - 1);
    }
    request.barrier = operands.empty();
    add_declared(request, *shape.kernel->core, operands, 0, shape.reads);
    for (const Range range : undeclared)
      request.accesses.push_back({.range = range, .writes = true, .via = {Via::Kind::everything}});
    request.add_stream(stream);
  }
};

std::vector<std::byte> checked_arguments(const LoadedKernel& kernel, const abreast_foreign_launch& launch) {
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  if (launch.argument_count != parameters.size()) {
    throw ArgumentError(fmt::format("{}: it takes {} arguments, hidden ones included, and was given {}.",
                                    kernel.name(), parameters.size(), launch.argument_count));
  }
  std::vector<std::byte> packed(kernel.signature().size);
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const std::size_t size = (&required(launch.argument_sizes, "argument_sizes"))[index];
    const void* const value = (&required(launch.arguments, "arguments"))[index];
    if (size != parameters[index].size) {
      throw ArgumentError(fmt::format(
          "{}: parameter {} has {} bytes, and was given {}. Pass the type that it was compiled for.",
          kernel.name(), index + 1, parameters[index].size, size));
    }
    if (value == nullptr) throw_null(fmt::format("arguments[{}]", index));
    std::memcpy(&packed[parameters[index].offset], value, size);
  }
  if (launch.has_seed != 0 && (parameters.empty() || launch.seed_offset + seed_bytes > parameters[0].size)) {
    throw ArgumentError(fmt::format("{}: a seed at byte {} does not lie in its first argument.",
                                    kernel.name(), launch.seed_offset));
  }
  return packed;
}

// The arguments have no types, but a forgotten array shows as an address. Pinned memory is left out: CUDA.jl
// gives every kernel the same pinned flag for its exceptions.
std::vector<Range> undeclared_memory(Core& core, std::span<const std::byte> arguments,
                                     std::span<const Operand> declared) {
  std::vector<Range> found;
  for (std::size_t offset = 0; offset + sizeof(void*) <= arguments.size(); offset += sizeof(void*)) {
    std::uintptr_t address = 0;
    std::memcpy(&address, &arguments[offset], sizeof address);
    const auto covers = [&](const Operand& each) {
      return access_to(view_of(each), false).range.contains({address, address + 1});
    };
    if (address <= UINT32_MAX || std::ranges::any_of(declared, covers)) continue;
    const auto allocation = core.device().allocation_at(reinterpret_cast<const void*>(address));
    if (allocation && allocation->memory == Memory::device) found.push_back(allocation->range);
  }
  return found;
}

}  // namespace

LoadedKernel& foreign_kernel(Core& core, void* function) {
  return core.modules().adopt({.handle = function, .from_library = true, .is_function = true});
}

Task submit_foreign(const Caller& caller, Core& core, const abreast_foreign_launch& launch,
                    const abreast_launch_options& options) {
  LoadedKernel& kernel = foreign_kernel(core, launch.function);
  const LaunchCall shape{.kernel = &kernel,
                         .grid = {launch.grid[0], launch.grid[1], launch.grid[2]},
                         .block = {launch.block[0], launch.block[1], launch.block[2]},
                         .shared_bytes = launch.shared_bytes,
                         .cooperative = launch.cooperative != 0,
                         .reads = options.read_count};
  check_shape(shape, shape.cooperative);
  ForeignCall call{shape, checked_arguments(kernel, launch), stream_to_follow(launch.stream)};
  const std::string_view name = or_empty(options.name);
  const LaunchOperands declared(caller, core, name.empty() ? kernel.name() : name, nullptr, 0, options);
  call.undeclared = undeclared_memory(core, call.arguments, declared.all());
  if (launch.has_seed == 0 || caller.scope.recording == nullptr)
    return Handles::task(core, dispatch(core, caller.scope, name, declared.all(), call));

  call.seed_offset = launch.seed_offset;
  const Param<std::uint32_t> seed(0);
  std::vector<Operand> operands(declared.all().begin(), declared.all().end());
  operands.push_back(operand_of(seed));
  return Handles::task(core, dispatch(core, caller.scope, name, operands, call));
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
