// A driver that shows no GPU. PRETEND_DRIVER_VERSION makes it an older one.

#include <cuda.h>

#include <cstdlib>
#include <string_view>

namespace {

CUresult no_device() { return CUDA_ERROR_NO_DEVICE; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("PRETEND_DRIVER_VERSION");
  *version = chosen != nullptr ? static_cast<int>(std::strtol(chosen, nullptr, 10)) : 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** address, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  *address = std::string_view(name) == "cuDriverGetVersion" ? reinterpret_cast<void*>(cuDriverGetVersion)
                                                            : reinterpret_cast<void*>(no_device);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
