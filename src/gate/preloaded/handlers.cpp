// The driver's functions whose arguments the gate reads.

#include <algorithm>
#include <string>

#include "gate/preloaded/process.hpp"
#include "gate/preloaded/routes.hpp"

namespace abreast::detail::gate {
namespace {

// The version whose functions have the parameters that the handlers below take.
constexpr int known_version = 12040;

template <class... Arguments>
CUresult call_real(const Route& route, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(route.real)(arguments...);
}

template <class... Arguments>
CUresult pass(const Route& route, Arguments... arguments) {
  Gate* const gate = this_gate();
  const CUresult status =
      gate != nullptr ? gate->prepare_for(route.name, route.function.changes, nullptr) : CUDA_SUCCESS;
  return status == CUDA_SUCCESS ? call_real(route, arguments...) : status;
}

template <class... Arguments>
CUresult submit(Call call, Arguments... arguments) {
  const Route& route = route_taken();
  if (call.stream == nullptr && route.function.has_thread_stream) call.stream = CU_STREAM_PER_THREAD;
  if (call.stream == CU_STREAM_LEGACY) call.stream = nullptr;
  const auto make = [&] { return call_real(route, arguments...); };
  Gate* const gate = this_gate();
  return gate != nullptr ? gate->submit(call, route.name, make) : make();
}

CUresult launch(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                unsigned bz, unsigned shared, CUstream stream, void** parameters, void** extra) {
  return submit({LaunchCall{function, {gx, gy, gz}, {bx, by, bz}, shared, parameters, extra}, stream},
                function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra);
}

CUresult launch_ex(const CUlaunchConfig* shape, CUfunction function, void** parameters, void** extra) {
  if (shape == nullptr || shape->numAttrs != 0) {
    const Route& route = route_taken();
    if (Gate* gate = this_gate()) gate->count_passed(Reason::special_launch);
    return pass(route, shape, function, parameters, extra);
  }
  const LaunchCall call{function,
                        {shape->gridDimX, shape->gridDimY, shape->gridDimZ},
                        {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
                        shape->sharedMemBytes,
                        parameters,
                        extra};
  return submit({call, shape->hStream}, shape, function, parameters, extra);
}

CUresult set_block_shape(CUfunction function, int x, int y, int z) {
  const auto set = reinterpret_cast<decltype(BlockShapeCall::set)>(route_taken().real);
  return submit({BlockShapeCall{set, function, {x, y, z}}}, function, x, y, z);
}

CUresult copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return submit({CopyCall{to, from, bytes}, stream}, to, from, bytes, stream);
}

template <class Value>
CUresult fill(CUdeviceptr to, Value value, std::size_t count, CUstream stream) {
  return submit({FillCall{to, count, value, sizeof value}, stream}, to, value, count, stream);
}

CUresult record(CUevent event, CUstream stream) { return submit({RecordCall{event}, stream}, event, stream); }

CUresult record_with_flags(CUevent event, CUstream stream, unsigned flags) {
  return flags == 0 ? submit({RecordCall{event}, stream}, event, stream, flags)
                    : pass(route_taken(), event, stream, flags);
}

CUresult wait_for_event(CUstream stream, CUevent event, unsigned flags) {
  return flags == 0 ? submit({WaitCall{event}, stream}, stream, event, flags)
                    : pass(route_taken(), stream, event, flags);
}

CUresult create_event(CUevent* event, unsigned flags) {
  const CUresult status = call_real(route_taken(), event, flags);
  if (Gate* gate = status == CUDA_SUCCESS ? this_gate() : nullptr) gate->note_event(*event, flags);
  return status;
}

template <class... Arguments>
CUresult set_attribute(void* kernel, int attribute, int value, int device, Arguments... arguments) {
  const Route& route = route_taken();
  Gate* const gate = this_gate();
  if (gate != nullptr && gate->has_attribute(kernel, attribute, value, device))
    return call_real(route, arguments...);
  const CUresult status = pass(route, arguments...);
  if (gate != nullptr && status == CUDA_SUCCESS) gate->note_attribute(kernel, attribute, value, device);
  return status;
}

CUresult set_function_attribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return set_attribute(function, attribute, value, -1, function, attribute, value);
}

CUresult set_kernel_attribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
  return set_attribute(kernel, attribute, value, device, attribute, value, kernel, device);
}

// A later driver may give a name other parameters, and then another address than it gives for a known
// version.
template <class... Rest>
CUresult look_up(const char* name, void** address, int version, cuuint64_t flags, Rest... rest) {
  const Route& route = route_taken();
  const CUresult status = call_real(route, name, address, version, flags, rest...);
  if (status != CUDA_SUCCESS || *address == nullptr) return status;

  std::string symbol = name;
  if (symbol == "cuGetProcAddress") {
    if (version >= 12000) symbol += "_v2";
  } else if (symbol == "cuMemcpyDtoDAsync" || handler_for(symbol) != nullptr) {
    void* known = nullptr;
    call_real(route, name, &known, known_version, flags, Rest()...);
    symbol += known != *address ? "_other" : symbol == "cuMemcpyDtoDAsync" ? "_v2" : "";
  }
  if ((flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0) symbol += "_ptsz";
  *address = stub_for(symbol, *address);
  return status;
}

}  // namespace

void* handler_for(std::string_view symbol) {
  const auto row = [](std::string_view name, auto* handler) {
    return std::pair(name, reinterpret_cast<void*>(handler));
  };
  const std::array rows{row("cuLaunchKernel", launch),
                        row("cuLaunchKernelEx", launch_ex),
                        row("cuFuncSetBlockShape", set_block_shape),
                        row("cuMemcpyAsync", copy),
                        row("cuMemcpyDtoDAsync_v2", copy),
                        row("cuMemsetD8Async", fill<unsigned char>),
                        row("cuMemsetD32Async", fill<unsigned>),
                        row("cuEventRecord", record),
                        row("cuEventRecordWithFlags", record_with_flags),
                        row("cuStreamWaitEvent", wait_for_event),
                        row("cuEventCreate", create_event),
                        row("cuFuncSetAttribute", set_function_attribute),
                        row("cuKernelSetAttribute", set_kernel_attribute),
                        row("cuGetProcAddress", look_up<>),
                        row("cuGetProcAddress_v2", look_up<CUdriverProcAddressQueryResult*>)};
  if (symbol.ends_with("_ptsz")) symbol.remove_suffix(std::string_view("_ptsz").size());
  const auto* found = std::ranges::find(rows, symbol, &decltype(rows)::value_type::first);
  return found != rows.end() ? found->second : nullptr;
}

}  // namespace abreast::detail::gate
