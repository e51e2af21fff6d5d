#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace abreast::detail {

/// Where a parameter lies among a kernel's packed arguments.
struct ParameterPlace {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

/// `get` is cuFuncGetParamInfo or cuKernelGetParamInfo. They tell the number of parameters only by refusing
/// the one after the last, so a handle that they refuse as a bad value seems to have none.
template <class Get, class Handle>
CUresult read_parameter_places(Get get, Handle handle, std::vector<ParameterPlace>& places) {
  places.clear();
  for (std::size_t offset = 0, size = 0;;) {
    const CUresult status = get(handle, places.size(), &offset, &size);
    if (status != CUDA_SUCCESS) return status == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : status;
    places.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)});
  }
}

/// The arguments that a launch has packed in its `extra`. Their `data()` is null where it has none.
inline std::span<const std::byte> packed_in(void** extra) {
  const std::byte* buffer = nullptr;
  std::size_t size = 0;
  for (; extra != nullptr && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const std::byte*>(extra[1]);
    if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<std::size_t*>(extra[1]);
  }
  return {buffer, buffer != nullptr ? size : 0};
}

}  // namespace abreast::detail
