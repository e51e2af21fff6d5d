#pragma once

// Kernels that nvcc built into the program. This is the one header that needs CUDA's, and the CUDA runtime.

#include <cuda_runtime_api.h>

#include "abreast/runtime.hpp"

namespace abreast {

template <class... Parameters>
Kernel Runtime::kernel(void (*function)(Parameters...), const KernelOptions& options) const {
  cudaKernel_t handle = nullptr;
  const cudaError_t status = cudaGetKernel(&handle, reinterpret_cast<const void*>(function));
  if (status != cudaSuccess) {
    handle = nullptr;
    static_cast<void>(cudaGetLastError());  // or the program's next check would find it
  }
  detail::NativeKernel native{
      handle, cudaGetErrorString(status), {detail::native_parameter<Parameters>()...}};
  native.host_function = reinterpret_cast<const void*>(function);
  return adopt(native, options);
}

/// An ordinary `__global__` function, such as `scale<float>`. Its PTX comes from the program's fatbin.
template <class... Parameters>
Kernel kernel(void (*function)(Parameters...), const KernelOptions& options = {}) {
  return Runtime().kernel(function, options);
}

}  // namespace abreast
