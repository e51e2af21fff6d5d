// The driver's functions whose arguments the gate reads.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "gate/preloaded/process.hpp"
#include "gate/preloaded/routes.hpp"

namespace abreast::detail::gate {
namespace {

template <class... Arguments>
CUresult call_real(const Route& route, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(route.real)(arguments...);
}

template <class... Arguments>
CUresult pass(const Route& route, Arguments... arguments) {
  const CUresult status = prepare_for(route, nullptr);
  return status == CUDA_SUCCESS ? call_real(route, arguments...) : status;
}

CUstream stream_meant(const Route& route, CUstream given) {
  if (given == nullptr && route.function.has_thread_stream) return CU_STREAM_PER_THREAD;
  return given != CU_STREAM_LEGACY ? given : nullptr;
}

void tell_the_observer(const Call& call) {
  if (wishes.observer == nullptr || is<BlockShapeCall>(call.what)) return;
  const auto* launch = std::get_if<LaunchCall>(&call.what);
  wishes.observer->before({true, call.stream, call.attributes.empty() ? launch : nullptr});
}

template <class... Arguments>
CUresult submit(Call call, Arguments... arguments) {
  const Route& route = route_taken();
  call.stream = stream_meant(route, call.stream);
  // The host waits for some of the copies that take no stream.
  if (route.function.is_async || !is<CopyCall, FillCall>(call.what)) {
    tell_the_observer(call);
  } else if (wishes.observer != nullptr) {
    wishes.observer->before({});
  }
  const auto make = [&] { return call_real(route, arguments...); };
  Gate* const gate = this_gate();
  return gate != nullptr ? gate->submit(call, route.name, route.function, make) : make();
}

int highest_priority(const Gate& gate) {
  int lowest = 0;
  int highest = 0;
  gate.driver.cuCtxGetStreamPriorityRange(&lowest, &highest);
  return highest;
}

CUresult launch_urgently(Gate& gate, CUlaunchConfig shape, const LaunchCall& call) {
  const Route& route = route_taken();
  shape.hStream = stream_meant(route, shape.hStream);
  tell_the_observer({call, shape.hStream, {shape.attrs, shape.numAttrs}});
  gate.count_passed(Reason::urgent);
  std::vector<CUlaunchAttribute> attributes(shape.attrs, shape.attrs + shape.numAttrs);
  if (std::ranges::count(attributes, CU_LAUNCH_ATTRIBUTE_PRIORITY, &CUlaunchAttribute::id) == 0) {
    CUlaunchAttribute& added = attributes.emplace_back();
    added.id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
    added.value.priority = highest_priority(gate);
    shape.attrs = attributes.data();
    ++shape.numAttrs;
  }
  const CUresult status = gate.prepare_for(route.name, route.function, nullptr);
  return status == CUDA_SUCCESS
             ? gate.driver.cuLaunchKernelEx(&shape, call.function, call.parameters, call.extra)
             : status;
}

CUresult launch(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                unsigned bz, unsigned shared, CUstream stream, void** parameters, void** extra) {
  if (wishes.next_launch != CUDA_SUCCESS) return std::exchange(wishes.next_launch, CUDA_SUCCESS);
  const LaunchCall call{function, {gx, gy, gz}, {bx, by, bz}, shared, parameters, extra};
  if (Gate* gate = wishes.is_urgent ? this_gate() : nullptr)
    return launch_urgently(*gate, {gx, gy, gz, bx, by, bz, shared, stream, nullptr, 0}, call);
  return submit({call, stream}, function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra);
}

CUresult launch_ex(const CUlaunchConfig* shape, CUfunction function, void** parameters, void** extra) {
  if (wishes.next_launch != CUDA_SUCCESS) return std::exchange(wishes.next_launch, CUDA_SUCCESS);
  Gate* const gate = this_gate();
  if (gate == nullptr || shape == nullptr || (shape->numAttrs != 0 && shape->attrs == nullptr))
    return pass(route_taken(), shape, function, parameters, extra);
  const LaunchCall call{function,
                        {shape->gridDimX, shape->gridDimY, shape->gridDimZ},
                        {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
                        shape->sharedMemBytes,
                        parameters,
                        extra};
  if (wishes.is_urgent) return launch_urgently(*gate, *shape, call);
  return submit({call, shape->hStream, {shape->attrs, shape->numAttrs}}, shape, function, parameters, extra);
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

CUresult copy_in_turn(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return submit({CopyCall{to, from, bytes}}, to, from, bytes);
}

template <class Value>
CUresult fill_in_turn(CUdeviceptr to, Value value, std::size_t count) {
  return submit({FillCall{to, count, value, sizeof value}}, to, value, count);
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

template <class... Priority>
CUresult create_stream(CUstream* stream, unsigned flags, Priority... priority) {
  const Route& route = route_taken();
  Gate* const gate = wishes.is_urgent && ((priority == 0) && ...) ? this_gate() : nullptr;
  return gate != nullptr ? gate->driver.cuStreamCreateWithPriority(stream, flags, highest_priority(*gate))
                         : call_real(route, stream, flags, priority...);
}

template <bool IsInMemory, class... Rest>
CUresult load(void** module, const void* image, Rest... rest) {
  const CUresult status = pass(route_taken(), module, image, rest...);
  if (Gate* gate = status == CUDA_SUCCESS ? this_gate() : nullptr)
    gate->code.note_loaded(*module, IsInMemory ? image : nullptr);
  return status;
}

template <class... Rest>
CUresult get_part(void** part, void* whole, Rest... rest) {
  const CUresult status = call_real(route_taken(), part, whole, rest...);
  if (Gate* gate = status == CUDA_SUCCESS ? this_gate() : nullptr) gate->code.note_part(*part, whole);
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
  } else if (const bool is_second = handler_for(symbol + "_v2") != nullptr;
             is_second || handler_for(symbol) != nullptr) {
    void* known = nullptr;
    call_real(route, name, &known, oldest_version, flags, Rest()...);
    symbol += known != *address ? "_other" : is_second ? "_v2" : "";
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
  const std::array rows{
      row("cuLaunchKernel", launch),
      row("cuLaunchKernelEx", launch_ex),
      row("cuFuncSetBlockShape", set_block_shape),
      row("cuMemcpyAsync", copy),
      row("cuMemcpyDtoDAsync_v2", copy),
      row("cuMemsetD8Async", fill<unsigned char>),
      row("cuMemsetD32Async", fill<unsigned>),
      row("cuMemcpy", copy_in_turn),
      row("cuMemcpyDtoH_v2", copy_in_turn),
      row("cuMemcpyDtoHAsync_v2", copy),
      row("cuMemcpyDtoD_v2", copy_in_turn),
      row("cuMemsetD8_v2", fill_in_turn<unsigned char>),
      row("cuMemsetD32_v2", fill_in_turn<unsigned>),
      row("cuStreamCreate", create_stream<>),
      row("cuStreamCreateWithPriority", create_stream<int>),
      row("cuModuleLoad", load<false>),
      row("cuModuleLoadData", load<true>),
      row("cuModuleLoadFatBinary", load<true>),
      row("cuModuleLoadDataEx", load<true, unsigned, void*, void*>),
      row("cuLibraryLoadData", load<true, void*, void*, unsigned, void*, void*, unsigned>),
      row("cuLibraryLoadFromFile", load<false, void*, void*, unsigned, void*, void*, unsigned>),
      row("cuModuleGetFunction", get_part<const char*>),
      row("cuLibraryGetKernel", get_part<const char*>),
      row("cuLibraryGetModule", get_part<>),
      row("cuKernelGetFunction", get_part<>),
      row("cuEventRecord", record),
      row("cuEventRecordWithFlags", record_with_flags),
      row("cuStreamWaitEvent", wait_for_event),
      row("cuEventCreate", create_event),
      row("cuFuncSetAttribute", set_function_attribute),
      row("cuKernelSetAttribute", set_kernel_attribute),
      row("cuGetProcAddress", look_up<>),
      row("cuGetProcAddress_v2", look_up<CUdriverProcAddressQueryResult*>)};
  if (symbol.ends_with("_ptsz") || symbol.ends_with("_ptds"))
    symbol.remove_suffix(std::string_view("_ptsz").size());
  const auto* found = std::ranges::find(rows, symbol, &decltype(rows)::value_type::first);
  return found != rows.end() ? found->second : nullptr;
}

}  // namespace abreast::detail::gate
