#include "runtime/launch_call.hpp"

#include <fmt/core.h>

#include "runtime/arguments.hpp"
#include "runtime/core.hpp"

namespace abreast::detail {
namespace {

bool within(Dim3 size, Dim3 limit) { return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z; }

bool has_zero(Dim3 size) { return size.x == 0 || size.y == 0 || size.z == 0; }

std::string text(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

template <class... Values>
[[noreturn]] void refuse(const LaunchCall& call, fmt::format_string<Values...> format, Values&&... values) {
  throw ArgumentError(call.kernel->name() + ": " + fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace

void check_shape(const LaunchCall& call, bool cooperative) {
  const DeviceKernel& kernel = *call.kernel->device;
  const DeviceInfo& device = call.kernel->core->info();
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
  if (!cooperative) return;
  const std::uint64_t resident = kernel.resident_blocks(block, static_cast<std::uint32_t>(call.shared_bytes));
  if (grid.count() > resident) {
    refuse(call,
           "a cooperative launch needs all {} blocks to run at once, but {} holds {} of this size. Use a "
           "smaller grid.",
           grid.count(), device.id, resident);
  }
}

void LaunchCall::operator()(std::span<const Operand> operands, Request& request) const {
  const bool whole_grid = cooperative || kernel->device->description.synchronises_grid;
  check_shape(*this, whole_grid);
  request.kernel = kernel;
  request.work = Launch{kernel->device, grid, block, static_cast<std::uint32_t>(shared_bytes), whole_grid};
  pack_arguments(request, operands.first(arguments), *read_only);
  if (operands.size() > arguments) {
    request.barrier = false;
    add_declared(request, *kernel->core, operands.subspan(arguments), arguments, reads);
  }
  if (kernel->twin != nullptr) request.current_streams = CurrentStreams::shared;
  for (const Access& variable : kernel->variables) request.accesses.push_back(variable);
  if (stream) request.add_stream(*stream);
  if (stream_owner) request.more().owned = stream_owner;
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
