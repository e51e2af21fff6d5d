#pragma once

#include <cuda.h>

#include <cstdint>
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

}  // namespace abreast::detail
