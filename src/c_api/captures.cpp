// Takes a launch off the stream that another library made it on.

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "c_api/foreign_launches.hpp"
#include "c_api/waits.hpp"

namespace abreast::detail::c {
namespace {

constexpr const char* spoilt =
    "The capture was spoilt, and nothing ran: some thread waited for the stream or the GPU during it, as a "
    "kernel's first compilation may. Do that before the capture.";

const LoadedKernel& captured_kernel(Core& core, const CapturedLaunch& launch) {
  const LoadedKernel& kernel = foreign_kernel(core, launch.function);
  if (kernel.signature().size != launch.arguments.size()) {
    throw StateError(fmt::format(
        "A captured kernel has the address that {} had. Keep a module loaded once its kernels have run here.",
        kernel.device->name()));
  }
  if (launch.cluster != Dim3{} && launch.cluster != kernel.device->cluster) {
    throw ArgumentError(fmt::format(
        "{}: a cluster's size cannot be chosen in a captured launch. Launch it outside a capture.",
        kernel.device->name()));
  }
  return kernel;
}

Caller::Capture open_capture(Caller& caller) {
  if (!caller.capture.launch) throw StateError("No capture is open. Call abreast_begin_capture first.");
  return std::exchange(caller.capture, {});
}

// Its arguments are in `taken`. Nothing, if the capture was spoilt.
std::optional<abreast_foreign_launch> take_launch(const Caller::Capture& capture, Caller::Taken& taken) {
  std::optional<CapturedLaunch> captured = capture.launch->end();
  if (!captured) return std::nullopt;
  const LoadedKernel& kernel = captured_kernel(*capture.core, *captured);
  taken = {std::move(*captured)};
  const CapturedLaunch& launch = taken.launch;
  for (const Parameter& parameter : kernel.signature().parameters) {
    taken.arguments.push_back(&launch.arguments[parameter.offset]);
    taken.sizes.push_back(parameter.size);
  }
  return abreast_foreign_launch{.size = sizeof(abreast_foreign_launch),
                                .function = launch.function,
                                .stream = capture.stream,
                                .grid = {launch.grid.x, launch.grid.y, launch.grid.z},
                                .block = {launch.block.x, launch.block.y, launch.block.z},
                                .shared_bytes = launch.shared_bytes,
                                .cooperative = launch.cooperative ? 1U : 0U,
                                .arguments = taken.arguments.data(),
                                .argument_sizes = taken.sizes.data(),
                                .argument_count = taken.sizes.size(),
                                .has_seed = 0,
                                .seed_offset = 0};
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
    const Caller::Capture capture = open_capture(self);
    if (options == nullptr) return write_task(task, abreast::Task());
    Caller::Taken taken;
    const auto launch = take_launch(capture, taken);
    if (!launch) throw abreast::StateError(spoilt);
    write_task(task, submit_foreign(self, *capture.core, *launch, sized_input(options, "options")));
  });
}

abreast_status abreast_take_capture(abreast_caller caller, abreast_foreign_launch* launch) {
  return enter(caller, [&](Caller& self) {
    const auto found = take_launch(open_capture(self), self.taken);
    if (!found) throw SpoiltCapture(spoilt);
    write_sized(launch, "launch", *found);
  });
}
