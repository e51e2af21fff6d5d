// A driver that shows no GPU. PRETEND_DRIVER_VERSION makes it an older one.

#include <cuda.h>

#include <cstdlib>
#include <string_view>

#include "pretend.hpp"

namespace {

CUresult no_device() { return CUDA_ERROR_NO_DEVICE; }

CUresult place_of(const void* handle, bool is_a_librarys, std::size_t index, std::size_t* offset,
                  std::size_t* size) {
  const auto* kernel = static_cast<const PretendedKernel*>(handle);
  if (kernel->is_a_librarys != is_a_librarys) return CUDA_ERROR_INVALID_HANDLE;
  if (index >= kernel->parameters) return CUDA_ERROR_INVALID_VALUE;
  *offset = 8 * index;
  *size = 8;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("PRETEND_DRIVER_VERSION");
  *version = chosen != nullptr ? static_cast<int>(std::strtol(chosen, nullptr, 10)) : 13000;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset, std::size_t* size) {
  return place_of(function, false, index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  return place_of(kernel, true, index, offset, size);
}

CUresult cuGetProcAddress(const char* name, void** address, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  *address = std::string_view(name) == "cuDriverGetVersion" ? reinterpret_cast<void*>(cuDriverGetVersion)
                                                            : reinterpret_cast<void*>(no_device);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
