#include "calls/decoder.hpp"

#include <cupti.h>
#include <fmt/core.h>

#include <cstring>
#include <optional>

namespace abreast::detail::calls {
namespace {

constexpr std::string_view reads_on_the_host =
    "copies from the GPU to the host, as float(x), x.item(), x.get() and `if x` do. Keep the value on the "
    "GPU, and "
    "read it outside the function";
constexpr std::string_view uploads =
    "copies from the host to the GPU, and a replay would not see new data. Upload it outside the function, "
    "and pass "
    "the array in";

void* pointer_at(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

template <class Parameters>
CUlaunchConfig shape_in(const Parameters& call) {
  return {call.gridDimX,  call.gridDimY,       call.gridDimZ, call.blockDimX, call.blockDimY,
          call.blockDimZ, call.sharedMemBytes, call.hStream,  nullptr,        0};
}

// Nothing if one cannot be kept or left out. The rest of a value may hold anything, so it is cleared.
std::optional<std::vector<CUlaunchAttribute>> attributes_for_a_graph(const CUlaunchConfig& shape,
                                                                     bool& cooperative) {
  std::vector<CUlaunchAttribute> kept;
  const auto keep = [&](const CUlaunchAttribute& given, std::size_t bytes) {
    CUlaunchAttribute& added = kept.emplace_back();
    added.id = given.id;
    std::memcpy(&added.value, &given.value, bytes);
  };
  for (const CUlaunchAttribute& each : std::span(shape.attrs, shape.numAttrs)) {
    switch (each.id) {
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        cooperative = each.value.cooperative != 0;
        break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        keep(each, sizeof each.value.clusterDim);
        break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        keep(each, sizeof each.value.clusterSchedulingPolicyPreference);
        break;
      // These change only how soon it runs.
      case CU_LAUNCH_ATTRIBUTE_IGNORE:
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
      case CU_LAUNCH_ATTRIBUTE_PRIORITY:
      case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
      case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        break;
      default:
        return std::nullopt;
    }
  }
  return kept;
}

bool pack(const Signature& signature, void** parameters, void** extra, std::vector<std::byte>& packed) {
  packed.resize(signature.size);
  if (parameters != nullptr || packed.empty()) {
    for (const Parameter& parameter : signature.parameters)
      std::memcpy(&packed[parameter.offset], *parameters++, parameter.size);
    return true;
  }
  const void* buffer = nullptr;
  std::size_t size = 0;
  for (; extra != nullptr && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<std::size_t*>(extra[1]);
  }
  if (buffer != nullptr) std::memcpy(packed.data(), buffer, std::min(size, packed.size()));
  return buffer != nullptr;
}

}  // namespace

void Decoder::add(std::string_view name, const void* parameters, CUcontext context) {
  function_ = function_named(name);
  is_in_our_context_ = context == context_;
  if (!is_refused()) decode(name, parameters);
}

// A call that takes no stream has the same struct as its Async twin, but for that last field.
void Decoder::decode(std::string_view name, const void* parameters) {
  switch (function_.kind) {
    case Kind::harmless:
      return;
    case Kind::launch: {
      const auto& call = *static_cast<const cuLaunchKernel_params*>(parameters);
      return add_launch(shape_in(call), call.f, call.kernelParams, call.extra, false);
    }
    case Kind::launch_ex: {
      const auto& call = *static_cast<const cuLaunchKernelEx_params*>(parameters);
      return add_launch(*call.config, call.f, call.kernelParams, call.extra, false);
    }
    case Kind::launch_cooperative: {
      const auto& call = *static_cast<const cuLaunchCooperativeKernel_params*>(parameters);
      return add_launch(shape_in(call), call.f, call.kernelParams, nullptr, true);
    }
    case Kind::copy: {
      const auto* call = static_cast<const cuMemcpyAsync_params*>(parameters);
      return add_copy({pointer_at(call->dst), pointer_at(call->src), call->ByteCount},
                      function_.is_async ? call->hStream : nullptr);
    }
    case Kind::fill_8:
      return add_fill(static_cast<const cuMemsetD8Async_params*>(parameters), &cuMemsetD8Async_params::uc);
    case Kind::fill_16:
      return add_fill(static_cast<const cuMemsetD16Async_params*>(parameters), &cuMemsetD16Async_params::us);
    case Kind::fill_32:
      return add_fill(static_cast<const cuMemsetD32Async_params*>(parameters), &cuMemsetD32Async_params::ui);
    case Kind::allocate: {
      const auto* call = static_cast<const cuMemAlloc_v2_params*>(parameters);
      live_.insert(*call->dptr);
      return decoded_.blocks.push_back(range_at(pointer_at(*call->dptr), call->bytesize));
    }
    case Kind::free:
      decoded_.blocks_freed += live_.erase(static_cast<const cuMemFree_v2_params*>(parameters)->dptr);
      return order_.note_all_finished();  // its memory may come back, on any stream
    case Kind::create_stream:
      created_.insert(*static_cast<const cuStreamCreate_params*>(parameters)->phStream);
      return;
    case Kind::record_event: {
      const auto* call = static_cast<const cuEventRecord_params*>(parameters);
      return order_.record(call->hEvent, stream_meant(call->hStream));
    }
    case Kind::wait_for_event: {
      const auto* call = static_cast<const cuStreamWaitEvent_params*>(parameters);
      return order_.wait(stream_meant(call->hStream), call->hEvent);
    }
    case Kind::query_event:
      return order_.note_finished(static_cast<const cuEventQuery_params*>(parameters)->hEvent);
    case Kind::query_stream:
      return order_.note_finished(
          stream_meant(static_cast<const cuStreamQuery_params*>(parameters)->hStream));
    case Kind::host_waits:
      return refuse("waits for the GPU, so the host may then read what it wrote. Wait outside the function");
    case Kind::download:
      return refuse(std::string(reads_on_the_host));
    case Kind::upload:
      return refuse(std::string(uploads));
    case Kind::load_code:
      return refuse("loads or unloads a kernel. Compile it once, outside the function");
    case Kind::unknown:
      return refuse(
          fmt::format("calls {}, which cannot be replayed. Move that work out of the function", name));
  }
}

void Decoder::add_launch(const CUlaunchConfig& shape, CUfunction handle, void** parameters, void** extra,
                         bool cooperative) {
  const auto attributes = attributes_for_a_graph(shape, cooperative);
  const DeviceKernel* kernel = attributes ? decoded_.kernels->find(driver_, handle, *attributes) : nullptr;
  std::vector<std::byte> arguments;
  if (kernel == nullptr || !pack(kernel->description.signature, parameters, extra, arguments))
    return refuse(
        "launches a kernel in a way that a graph cannot repeat. Move that launch out of the function");
  add_operation(Launch{kernel,
                       {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                       {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                       shape.sharedMemBytes,
                       cooperative,
                       arguments},
                shape.hStream);
}

void Decoder::add_copy(const Copy& copy, CUstream stream) {
  const auto is_on_device = [&](const void* address) {
    const auto allocation = device_.allocation_at(address);
    return allocation && allocation->memory == Memory::device;
  };
  if (copy.bytes == 0) return;
  if (!is_on_device(copy.to)) return refuse(std::string(reads_on_the_host));
  is_on_device(copy.from) ? add_operation(copy, stream) : refuse(std::string(uploads));
}

template <class Parameters, class Value>
void Decoder::add_fill(const Parameters* call, Value Parameters::* value) {
  if (call->N == 0) return;
  add_operation(Fill{pointer_at(call->dstDevice), call->N * sizeof(Value), call->*value, sizeof(Value)},
                function_.is_async ? call->hStream : nullptr);
}

void Decoder::add_operation(const Operation& operation, CUstream stream) {
  Program& program = decoded_.program;
  if (!is_in_our_context_) {
    return refuse(
        "works on another GPU, or in another CUDA context, than abreast started in. Keep the function to "
        "one, and "
        "with PyCUDA import pycuda.autoinit first");
  }
  if (program.size() == costs::most_watched_operations)
    return refuse(
        fmt::format("queues over {} operations. Replay one turn of its loop instead", program.size()));
  const StreamOrder::Nodes ahead = order_.add(program.size(), stream_meant(stream));
  program.add({.operation = operation});
  for (const std::uint32_t node : ahead) program.follow({node});
}

CUstream Decoder::stream_meant(CUstream given) const {
  if (given == nullptr && function_.has_thread_stream) return CU_STREAM_PER_THREAD;
  return given == CU_STREAM_LEGACY ? nullptr : given;
}

void Decoder::refuse(std::string why) {
  if (!is_refused()) decoded_.why_not = std::move(why);
}

Decoded Decoder::finish() && {
  if (order_.waits_for_the_outside())
    refuse("waits for an event that was recorded outside it. Make that wait before the call");
  decoded_.streams = order_.streams();
  std::erase_if(decoded_.streams, [&](CUstream stream) { return created_.contains(stream); });
  return std::move(decoded_);
}

}  // namespace abreast::detail::calls
