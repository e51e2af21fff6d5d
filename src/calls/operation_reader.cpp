#include "calls/operation_reader.hpp"

#include <cupti.h>

#include <algorithm>
#include <cstring>

#include "loader/parameters.hpp"

namespace abreast::detail::calls {
namespace {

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
  const std::span<const std::byte> given = packed_in(extra);
  std::copy_n(given.begin(), std::min(given.size(), packed.size()), packed.begin());
  return given.data() != nullptr;
}

template <class Parameters, class Value>
Queued read_fill(const Function& function, const void* parameters, Value Parameters::* value) {
  const auto* call = static_cast<const Parameters*>(parameters);
  return {Fill{pointer_at(call->dstDevice), call->N * sizeof(Value), call->*value, sizeof(Value)},
          function.is_async ? call->hStream : nullptr};
}

}  // namespace

CUstream stream_meant(const Function& function, CUstream given) {
  if (given == nullptr && function.has_thread_stream) return CU_STREAM_PER_THREAD;
  return given == CU_STREAM_LEGACY ? nullptr : given;
}

std::optional<Queued> OperationReader::read(const Function& function, const void* parameters) {
  std::optional<Queued> queued = read_given(function, parameters);
  if (queued) queued->stream = stream_meant(function, queued->stream);
  return queued;
}

// A call that takes no stream has the same struct as its Async twin, but for that last field. Copies in all
// directions have one layout.
std::optional<Queued> OperationReader::read_given(const Function& function, const void* parameters) {
  switch (function.kind) {
    case Kind::launch: {
      const auto& call = *static_cast<const cuLaunchKernel_params*>(parameters);
      return read_launch(shape_in(call), call.f, call.kernelParams, call.extra, false);
    }
    case Kind::launch_ex: {
      const auto& call = *static_cast<const cuLaunchKernelEx_params*>(parameters);
      return read_launch(*call.config, call.f, call.kernelParams, call.extra, false);
    }
    case Kind::launch_cooperative: {
      const auto& call = *static_cast<const cuLaunchCooperativeKernel_params*>(parameters);
      return read_launch(shape_in(call), call.f, call.kernelParams, nullptr, true);
    }
    case Kind::copy:
    case Kind::download:
    case Kind::upload: {
      const auto* call = static_cast<const cuMemcpyAsync_params*>(parameters);
      return Queued{Copy{pointer_at(call->dst), pointer_at(call->src), call->ByteCount},
                    function.is_async ? call->hStream : nullptr};
    }
    case Kind::fill_8:
      return read_fill(function, parameters, &cuMemsetD8Async_params::uc);
    case Kind::fill_16:
      return read_fill(function, parameters, &cuMemsetD16Async_params::us);
    case Kind::fill_32:
      return read_fill(function, parameters, &cuMemsetD32Async_params::ui);
    default:
      return std::nullopt;
  }
}

std::optional<Queued> OperationReader::read_launch(const CUlaunchConfig& shape, CUfunction handle,
                                                   void** parameters, void** extra, bool cooperative) {
  const auto attributes = attributes_for_a_graph(shape, cooperative);
  const DeviceKernel* kernel =
      kernels_.find(driver_, handle, attributes ? *attributes : std::span<const CUlaunchAttribute>());
  if (kernel == nullptr || !pack(kernel->description.signature, parameters, extra, arguments_))
    return std::nullopt;
  return Queued{Launch{kernel,
                       {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                       {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                       shape.sharedMemBytes,
                       cooperative,
                       arguments_},
                shape.hStream, attributes.has_value()};
}

}  // namespace abreast::detail::calls
