// Launches that another library makes on its own stream, run on our lanes.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "api/handles.hpp"
#include "c_api/operands.hpp"
#include "c_api/waits.hpp"
#include "runtime/arguments.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/storage.hpp"

namespace abreast::detail::c {
namespace {

// A launch but for its declared memory: the reads, then the writes.
struct CapturedCall {
  LoadedKernel* kernel = nullptr;
  CapturedLaunch launch;
  Stream stream = nullptr;
  std::size_t reads = 0;
  std::vector<Range> undeclared{};

  void operator()(std::span<const Operand> declared, Request& request) const {
    request.kernel = kernel;
    request.work = Launch{kernel->device, launch.grid, launch.block, launch.shared_bytes, launch.cooperative};
    request.arguments.assign(launch.arguments.begin(), launch.arguments.end());
    request.barrier = declared.empty();
    add_declared(request, *kernel->core, declared, 0, reads);
    for (const Range range : undeclared)
      request.accesses.push_back({.range = range, .writes = true, .via = {Via::Kind::everything}});
    request.add_stream(stream);
  }
};

LoadedKernel& kernel_of(Core& core, const CapturedLaunch& launch) {
  LoadedKernel& kernel =
      core.modules().adopt({.handle = launch.function, .from_library = true, .is_function = true});
  if (kernel.signature().size != launch.arguments.size()) {
    throw StateError(fmt::format(
        "A captured kernel has the address that {} had. Keep a module loaded once its kernels have run here.",
        kernel.name()));
  }
  if (launch.cluster != Dim3{} && launch.cluster != kernel.device->cluster) {
    throw ArgumentError(fmt::format(
        "{}: a cluster's size cannot be chosen in a captured launch. Launch it outside a capture.",
        kernel.name()));
  }
  return kernel;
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

Task submit_capture(const Caller& caller, const Caller::Capture& capture,
                    const abreast_launch_options& options) {
  Core& core = *capture.core;
  CapturedCall call{.launch = capture.launch->end(), .stream = capture.stream, .reads = options.read_count};
  call.kernel = &kernel_of(core, call.launch);
  const std::string_view name = or_empty(options.name);
  const LaunchOperands declared(caller, core, name.empty() ? call.kernel->name() : name, nullptr, 0, options);
  call.undeclared = undeclared_memory(core, call.launch.arguments, declared.all());
  return Handles::task(core, dispatch(core, caller.scope, name, declared.all(), call));
}

}  // namespace
}  // namespace abreast::detail::c

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_begin_capture(abreast_caller caller, void* stream) {
  return enter(caller, [&](Caller& self) {
    if (self.capture.launch) throw abreast::StateError("A capture is open already. End that one first.");
    Core& core = self.core();
    core.check_alive();
    auto* const theirs = static_cast<abreast::Stream>(stream);
    self.capture = {&core, theirs, core.device().capture_launch(theirs)};
    if (!self.capture.launch) {
      throw abreast::ArgumentError(
          "A launch can be captured only on a GPU. For the CPU device, give the kernel's CUDA C++ source.");
    }
  });
}

abreast_status abreast_end_capture(abreast_caller caller, const abreast_launch_options* options,
                                   abreast_task* task) {
  return enter(caller, [&](Caller& self) {
    const Caller::Capture capture = std::exchange(self.capture, {});
    if (!capture.launch) throw abreast::StateError("No capture is open. Call abreast_begin_capture first.");
    write_task(task, options != nullptr ? submit_capture(self, capture, sized_input(options, "options"))
                                        : abreast::Task());
  });
}
