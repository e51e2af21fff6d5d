#pragma once

#include <list>
#include <map>
#include <span>

#include "cuda/cuda_kernel.hpp"

namespace abreast::detail::calls {

/// Describes the kernels that other libraries launch. A parameter is a number, a pointer, or else a
/// structure, whose padding may hold anything.
class LaunchedKernels {
 public:
  /// The handle is a CUfunction or a CUkernel, and its context is current. Null where the driver cannot say.
  const cuda::CudaKernel* find(const Driver& driver, CUfunction handle,
                               std::span<const CUlaunchAttribute> attributes);

 private:
  std::map<CUfunction, std::list<cuda::CudaKernel>> by_handle_;
};

/// For kernels from different LaunchedKernels.
bool is_same_kernel(const DeviceKernel& one, const DeviceKernel& other);

}  // namespace abreast::detail::calls
