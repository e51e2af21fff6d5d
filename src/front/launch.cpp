#include <fmt/core.h>

#include <cstring>

#include "front/requests.hpp"
#include "front/storage.hpp"

namespace abreast::detail {
namespace {

bool within(Dim3 size, Dim3 limit) { return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z; }

bool has_zero(Dim3 size) { return size.x == 0 || size.y == 0 || size.z == 0; }

std::string text(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

template <class... Values>
[[noreturn]] void refuse(const LaunchCall& call, fmt::format_string<Values...> format, Values&&... values) {
  throw ArgumentError(call.kernel.name() + ": " + fmt::format(format, std::forward<Values>(values)...));
}

// Throws ArgumentError unless the device can run the kernel in that shape.
Launch checked_launch(const LaunchCall& call, const DeviceInfo& device) {
  const DeviceKernel& kernel = *Handles::loaded(call.kernel).device;
  const Dim3 grid = call.grid;
  const Dim3 block = call.block;

  if (has_zero(grid) || has_zero(block)) {
    refuse(call, "the grid {} or the block {} is empty. Leave the launch out when there is no work.",
           text(grid), text(block));
  }
  if (!within(block, device.max_block) || block.count() > kernel.max_threads) {
    refuse(call,
           "a block of {} is too large. This kernel takes at most {} threads, within {}. Use more, smaller "
           "blocks.",
           text(block), kernel.max_threads, text(device.max_block));
  }
  if (!within(grid, device.max_grid)) {
    refuse(call, "a grid of {} is too large. The limit is {}: let each block do more.", text(grid),
           text(device.max_grid));
  }
  if (call.shared_bytes > kernel.max_shared_bytes) {
    refuse(call, "{} bytes of dynamic shared memory are too many. This kernel can have {}.",
           call.shared_bytes, kernel.max_shared_bytes);
  }
  const Dim3 cluster = kernel.cluster;
  if (cluster != Dim3{} && (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0)) {
    refuse(call, "the grid {} must be a multiple of the kernel's cluster, {}.", text(grid), text(cluster));
  }
  const Launch launch{&kernel, grid, block, static_cast<std::uint32_t>(call.shared_bytes),
                      call.cooperative || kernel.description.synchronises_grid};
  if (!launch.cooperative) return launch;
  const std::uint64_t resident = kernel.resident_blocks(block, launch.shared_bytes);
  if (grid.count() > resident) {
    refuse(call,
           "a cooperative launch needs all {} blocks to run at once, but {} holds {} of this size. Use a "
           "smaller grid.",
           grid.count(), device.id, resident);
  }
  return launch;
}

// Arguments that the kernel turns from integers into addresses.
void add_integer_addresses(Request& request, const LoadedKernel& kernel, Operands arguments) {
  if (kernel.own_signature) return;  // its reversed arrays are passed as integers, and declared
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Parameter& parameter = kernel.signature().parameters[index];
    if (!parameter.is_address || parameter.kind != Parameter::Kind::number) continue;
    add_access(request, *kernel.core, arguments[index], index, parameter.use != Use::read,
               {Via::Kind::argument, static_cast<std::uint16_t>(index)});
  }
}

}  // namespace

void build(Core& core, const LaunchCall& call, Operands operands, Request& request) {
  const LoadedKernel& kernel = Handles::loaded(call.kernel);
  request.operation = checked_launch(call, core.info());
  request.leads = call.leads;
  pack_arguments(request, call.kernel, operands.first(call.arguments));
  if (operands.size() > call.arguments) {
    request.barrier = false;
    add_declared(request, core, operands.subspan(call.arguments), call.arguments, call.reads);
  } else {
    add_integer_addresses(request, kernel, operands);
  }
  // A task cannot wait for other libraries' streams.
  if (kernel.shares_variables && this_thread_scope().running == nullptr)
    request.current_streams = CurrentStreams::shared;
  for (const Access& variable : kernel.variables) request.accesses.push_back(variable);
  if (call.stream) request.add_stream(*call.stream);
  if (call.stream_owner) request.owned.push_back({call.stream_owner});
}

void build(Core& core, const PackedCall& call, Operands operands, Request& request) {
  request.operation = checked_launch(call.shape, core.info());
  request.arguments.assign(call.arguments.begin(), call.arguments.end());
  if (call.seed_offset) {
    std::memcpy(&request.arguments[*call.seed_offset], operands.back().data, operands.back().element.size);
    operands = operands.first(operands.size() - 1);
  }
  request.barrier = operands.empty();
  add_declared(request, core, operands, 0, call.shape.reads);
  for (const Range range : call.undeclared)
    request.accesses.push_back({.range = range, .writes = true, .via = {Via::Kind::everything}});
  request.add_stream(*call.shape.stream);
}

// The arguments have no types, but a forgotten array shows as an address. Pinned memory is left out: CUDA.jl
// gives every kernel the same pinned flag for its exceptions.
Task submit_packed(PackedCall&& given, std::string_view name, Operands declared) {
  TaskCall whole = std::move(given);
  auto& call = std::get<PackedCall>(whole);
  Core& core = *Handles::loaded(call.shape.kernel).core;
  for (std::size_t offset = 0; offset + sizeof(void*) <= call.arguments.size(); offset += sizeof(void*)) {
    std::uintptr_t address = 0;
    std::memcpy(&address, &call.arguments[offset], sizeof address);
    const auto covers = [&](const Operand& each) {
      return access_to(view_of(each), false).range.contains({address, address + 1});
    };
    if (address <= UINT32_MAX || std::ranges::any_of(declared, covers)) continue;
    const auto allocation = core.device().allocation_at(reinterpret_cast<const void*>(address));
    if (allocation && allocation->memory == Memory::device) call.undeclared.push_back(allocation->range);
  }
  if (this_thread_scope().recording == nullptr) call.seed_offset.reset();
  if (!call.seed_offset) return submit(core, whole, name, declared);

  const Param<std::uint32_t> seed(0);
  std::vector<Operand> operands(declared.begin(), declared.end());
  operands.push_back(operand_of(seed));
  return submit(core, whole, name, operands);
}

std::uint32_t fullest_block(const LoadedKernel& kernel, std::size_t shared_bytes) {
  constexpr std::uint32_t warp = 32;
  const DeviceKernel& device = *kernel.device;
  const DeviceInfo& info = kernel.core->info();
  std::uint32_t best = device.max_threads;
  if (shared_bytes > device.max_shared_bytes) return best;  // the launch will refuse it

  std::uint64_t most = 0;
  const std::uint64_t full = static_cast<std::uint64_t>(info.sms) * info.max_threads_per_sm;
  for (std::uint32_t size = best; size != 0 && most < full; size = (size - 1) / warp * warp) {
    const std::uint64_t resident =
        size * device.resident_blocks(size, static_cast<std::uint32_t>(shared_bytes));
    if (resident <= most) continue;
    most = resident;
    best = size;
  }
  return best;
}

}  // namespace abreast::detail
